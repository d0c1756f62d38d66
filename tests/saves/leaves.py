"""Leaves and nodes such as users write, for random trees. Each tells its subject what it does."""

import contextlib

import attrs
from hypothesis import strategies as st

import sapwood as sw
from tests.core import recipes
from tests.hosts import is_a


def note(npc, *what):
    npc.notes.append((sw.now(), *what))


@attrs.define
class Holding(contextlib.AbstractContextManager):
    npc: object

    def __enter__(self):
        note(self.npc, "enter")

    def __exit__(self, kind, error, traceback):
        note(self.npc, "exit", kind is None)


async def roll(npc):
    await sw.sleep(dice := sw.current_agent().random.randint(1, 2))
    return dice


async def count(npc):
    total = 0
    for number, letter in enumerate("abc"):
        total += await roll(npc)
        note(npc, number, letter, total)
    return total % 2 == 0


async def tidy(npc):
    try:
        with Holding(npc):
            await sw.sleep(2)
    finally:
        with sw.shield(2):
            note(npc, "tidying", await roll(npc), await roll(npc))


async def glide(npc):
    passed = 0
    while passed < 2:
        passed += await sw.next_frame()
    note(npc, "glided", passed)


async def listen(npc):
    note(npc, "heard", await sw.changed(npc, "a").wait())


async def overhear(npc):
    heard = []
    stop = sw.changed(npc, "b").subscribe(lambda value: heard.append(value))
    try:
        await sw.sleep(3)
    finally:
        stop()
        note(npc, "overheard", *heard)


HELPER = sw.Sequence(sw.Wait(1), sw.Action(count))


async def hire(npc):
    helper = sw.current_agent().scheduler.spawn(HELPER, npc, delay=1)
    note(npc, "hired", helper.name, await helper.wait())


async def ponder(npc):
    await sw.sleep(1)
    return npc.a


def halt_world(npc):
    """Leaves the instant unfinished, for the save that follows."""
    sw.current_agent().scheduler.pause()


LEAVES = {fn.__name__: fn for fn in (count, tidy, glide, listen, overhear, hire, halt_world)}


@attrs.define
class Tally:
    passes: int = 0
    rest: object = None


@attrs.frozen
class Twice(sw.Node):
    child: sw.Node

    async def run(self, ctx):
        tally, pacer = ctx.state(Tally), ctx.pacer()
        if tally.rest is not None and tally.rest.remaining:
            return sw.Status.FAILURE
        for _ in range(2):
            with ctx.scope() as scope:
                scope.call_after(1, lambda: note(ctx.subject, "ring", tally.passes))
                recheck = scope.interrupt_when(lambda npc: npc.b and tally.passes % 2, watch="b")
                await ctx.run(self.child)
                recheck()
            tally.passes += 1
            await pacer.pace()
        tally.rest = ctx.countdown(2)
        return sw.Status.SUCCESS


@attrs.frozen
class WhileA(sw.BaseGuard):
    child: sw.Node
    watch: object = "a"

    def is_ready(self, ctx):
        return ctx.subject.a

    async def run(self, ctx):
        status = await super().run(ctx)
        note(ctx.subject, "guarded", status)
        return status


class Builder(recipes.Builder):
    def make(self, recipe):
        match recipe:
            case "written", name:
                return sw.Action(LEAVES[name])
            case ("pondered",):
                return sw.Sequence(sw.Condition(ponder), sw.Action(count, precondition=ponder))
            case "Wait", seconds:
                return sw.Wait(seconds)
            case "Twice", child:
                return Twice(self.make(child))
            case "WhileA", child:
                return WhileA(self.make(child))
            case "Following", child:
                return sw.Guard(self.make(child), when=is_a, watch=lambda npc: sw.changed(npc, "a"))
            case "Chart", first, second:
                return sw.StateMachine(
                    sw.State(
                        "one",
                        sw.Transition("two", on=lambda npc: sw.changed(npc, "b")),
                        sw.Transition("two", after=2, when=is_a, every=2),
                        tree=self.make(first),
                        exit=lambda npc: note(npc, "left"),
                    ),
                    sw.State(
                        "two",
                        sw.Transition("one", when=lambda npc: not npc.a, watch="a"),
                        sw.Transition("one", after=3),
                        tree=self.make(second),
                        enter=lambda npc: note(npc, "came"),
                    ),
                )
        return super().make(recipe)


def _more_nodes(child):
    return st.tuples(st.sampled_from(["Twice", "WhileA", "Following"]), child) | recipes.node(
        "Chart", child, child
    )


trees = st.recursive(
    recipes.rich_leaves
    | recipes.colony_leaves
    | recipes.node("written", st.sampled_from(sorted(LEAVES)))
    | recipes.node("Wait", recipes.seconds)
    | recipes.node("pondered"),
    lambda child: (
        recipes.classic_nodes(child)
        | recipes.reactive_nodes(child)
        | recipes.own_nodes(child)
        | recipes.colony_nodes(child)
        | _more_nodes(child)
    ),
    max_leaves=10,
)
