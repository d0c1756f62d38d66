"""A warehouse robot on Nav2's control nodes, and then a fleet of them.

python -m examples.nav2_robot.robot
"""

import random
from collections import Counter, deque
from pathlib import Path

import attrs

from sapwood import Scheduler, now
from sapwood.xml import Input, Output, Registry, load

from .controls import PipelineSequence, RateController, RecoveryNode, RoundRobin

Cell = tuple[int, int]

# Two aisles lead from the start, at the top left, to a single door before the goal.
MAP = (
    "..........",
    ".#####.###",
    ".......###",
)
FLOOR = {(x, y) for y, row in enumerate(MAP) for x, mark in enumerate(row) if mark == "."}
DOOR, GOAL = (7, 0), (9, 0)
SECONDS_A_CELL = 0.8
SIGHT = 2  # cells

registry = Registry()
for control in (PipelineSequence, RateController, RecoveryNode, RoundRobin):
    registry.node(control)


@attrs.define
class Robot:
    crates: set[Cell]  # they stay
    people: set[Cell]  # they make way for a horn
    place: Cell = (0, 0)
    seen: set[Cell] = attrs.Factory(set)
    honks: int = 0
    talks: bool = False

    def say(self, text: str) -> None:
        if self.talks:
            print(f"{now():4.1f} s  at {self.place}  {text}")


@registry.action(name="Plan")
def plan(robot: Robot, route: Output[list[Cell]]) -> bool:
    """Find the shortest way round the obstacles that have been seen."""
    ways, reached = deque([[robot.place]]), {robot.place}
    while ways:
        way = ways.popleft()
        x, y = way[-1]
        if (x, y) == GOAL:
            robot.say(f"plans {len(way) - 1} steps")
            route.set(way[1:])
            return True
        for cell in ((x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)):
            if cell in FLOOR and cell not in reached and cell not in robot.seen:
                reached.add(cell)
                ways.append([*way, cell])
    robot.say("finds no way")
    return False


@registry.action(name="Drive")
async def drive(robot: Robot, route: Input[list[Cell]]) -> bool:
    """Follow the newest route. Before an obstacle, wait a while for a better one."""
    ahead, due = list(route.get()), now() + SECONDS_A_CELL
    while ahead:
        obstacles = (robot.crates | robot.people).intersection(ahead[:SIGHT])
        if obstacles:
            robot.say(f"is blocked by {min(obstacles)}")
            robot.seen |= obstacles
            if not await route.changed(timeout=5):
                return False
            ahead, due = list(route.get()), now() + SECONDS_A_CELL
        elif await route.changed(timeout=max(0, due - now())):
            ahead = list(route.get())
        else:
            robot.place, due = ahead.pop(0), now() + SECONDS_A_CELL
    robot.say("has arrived")
    return True


@registry.action(name="ForgetObstacles")
def forget_obstacles(robot: Robot) -> None:
    robot.say("forgets the obstacles")
    robot.seen.clear()


@registry.action(name="Honk")
def honk(robot: Robot) -> None:
    robot.say("honks")
    robot.honks += 1
    robot.people.clear()


TREE = load(Path(__file__).with_name("deliver.xml"), registry)


def main() -> None:
    with Scheduler() as world:
        agent = world.spawn(TREE, Robot(crates={(3, 0)}, people={DOOR}, talks=True))
        while not agent.done:
            world.step(0.1)

    draw = random.Random(1)
    places = sorted(FLOOR - {(0, 0)})
    with Scheduler() as world:
        robots = [Robot({draw.choice(places)}, {draw.choice(places)}) for _ in range(1000)]
        fleet = [world.spawn(TREE, robot, delay=draw.random()) for robot in robots]
        while world.agents:
            world.step(0.1)
        print(f"A fleet of {len(fleet):,}, after {world.now:.0f} s:")
    outcomes = Counter(
        "gave up" if not agent.status else "arrived after honking" if agent.subject.honks else "arrived"
        for agent in fleet
    )
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:6} {outcome}")


if __name__ == "__main__":
    main()
