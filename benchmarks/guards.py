"""A guard of your own beside the built-in one, written in each of the two ways that the manual shows."""

import math
from collections.abc import Callable
from functools import partial

import attrs

from sapwood import BaseGuard, Guard, Node, Selector, Status, Wait

from . import meters
from .measure import in_fresh_process, take_turns
from .overhead import one_flip, one_pass


@attrs.frozen
class Subclassed(BaseGuard):
    child: Node
    state: bool
    watch: str = "on"

    def is_ready(self, ctx):
        return ctx.subject.on is self.state


@attrs.frozen
class WithOwnRun(Node):
    child: Node
    when: Callable

    async def run(self, ctx):
        if not self.when(ctx.subject):
            return Status.FAILURE
        with ctx.scope() as scope:
            scope.interrupt_unless(self.when, watch="on")
            status = await ctx.run(self.child)
        return Status.FAILURE if scope.interrupted else status


GUARDS = {  # each holds while the agent's switch is in that state
    "`Guard`": lambda child, state: Guard(child, when=lambda switch: switch.on is state, watch="on"),
    "A `BaseGuard` with `is_ready`": Subclassed,
    "A `Node` with `run` and a scope": lambda child, state: WithOwnRun(child, lambda s: s.on is state),
}


def interrupt(guard, n):
    return one_flip(Selector(guard(Wait(math.inf), True), guard(Wait(math.inf), False)), meters.CPU, n)


def quiet_pass(guard, n):
    return one_pass(guard(Wait(1), True), meters.CPU, n)


def time_guards(n):
    return {name: [case(guard, n) for case in (interrupt, quiet_pass)] for name, guard in GUARDS.items()}


def measure(n, rounds, status):
    """For each guard: the seconds of an interrupt, and of a pass without one."""
    times = take_turns({"times": partial(in_fresh_process, time_guards, n)}, rounds, status)["times"]
    return {name: [min(case) for case in zip(*(run[name] for run in times), strict=True)] for name in GUARDS}
