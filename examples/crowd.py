"""A thousand people with three states and no tree. They wake only when they change state."""

from collections import Counter

import attrs

from sapwood import Scheduler, Signal, State, StateMachine, Transition, current_agent

alarm = Signal("alarm")


@attrs.define
class Person:
    state: str = ""


def a_while(person: Person) -> float:
    return current_agent().random.uniform(2, 8)


townsfolk = StateMachine(
    State("strolling", Transition("chatting", after=a_while)),
    State("chatting", Transition("strolling", after=a_while)),
    State("hiding", Transition("strolling", after=a_while)),
    Transition("hiding", on=alarm),
    field="state",
)

people = [Person() for _ in range(1000)]
with Scheduler(seed=1) as world:
    for person in people:
        world.spawn(townsfolk, person)
    for _ in range(5):
        if world.now == 10:
            print("The alarm rings.")
            alarm.fire()
        world.step(5)
        counts = Counter(person.state for person in people)
        print(f"{world.now:2.0f} s  " + ", ".join(f"{n} {state}" for state, n in sorted(counts.items())))
