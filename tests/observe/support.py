import gc
import itertools

import attrs

from sapwood import Action, Dynamic, Guard, Node, Priority, Repeater, Sequence, Status, Wait
from sapwood.testing import scripted
from tests.hosts import is_a

# Each piece means something to a terminal, HTML, XML, Mermaid or dot.
AWKWARD = '<b id="x">&amp;</b> "] --> n9["x `y` %%{init}%% $$z$$ #35; \\N \\" \x1b[31m\n\u202e木'


def flee_or_patrol(cleanup=0):
    flee = Guard(scripted("Flee", 2), when=is_a, watch="a", name="danger")
    return Priority(flee, scripted("Patrol", 10, cleanup=cleanup))


def set_a(value):
    return Action(lambda npc: setattr(npc, "a", value))


def story(events):
    return " ".join(f"{event.kind.value}:{event.position.node.label}@{event.time:g}" for event in events)


@attrs.frozen
class Foreman(Node):
    """A node of a user's own. After its child, it attaches one tree after another in a single visit."""

    child: Node
    jobs: object = attrs.field(repr=False)  # a function that gives them

    async def run(self, ctx):
        await ctx.run(self.child)
        for job in self.jobs():
            await ctx.run(job, attach=True)
        return Status.SUCCESS


def haul(number):
    return Sequence(Wait(1, name="Lift"), Wait(1, name="Carry"), name=f"haul {number}")


def job_after_job(make):
    """A tree that runs `make(0)`, `make(1)` and so on."""
    numbers = itertools.count()
    return Repeater(Dynamic(lambda _: make(next(numbers)), name="work"))


def count_alive(references):
    while gc.collect():  # the end of one tree frees its positions, and with them further trees
        pass
    return sum(reference() is not None for reference in references)
