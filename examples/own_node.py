"""A node of one's own, which runs a different child each time. Two agents share the tree, not the turn."""

import itertools

import attrs

from sapwood import Action, Context, Node, Repeater, Scheduler, Status, now, sleep


@attrs.frozen
class TakeTurns(Node[str]):
    children: tuple[Node[str], ...]

    async def run(self, ctx: Context[str]) -> Status:
        turns = ctx.state(itertools.count)  # kept for this agent, at this place in the tree
        return await ctx.run(self.children[next(turns) % len(self.children)])


def move(name: str) -> Node[str]:
    async def perform(boxer: str) -> None:
        print(f"{now():.1f} s  {boxer}: {name}")
        await sleep(1.0)

    return Action(perform, name=name)


combination = Repeater(TakeTurns((move("jab"), move("hook"))), 3)
print(combination)

with Scheduler() as world:
    world.spawn(combination, "red")
    world.spawn(combination, "blue", delay=0.5)
    world.step(5)
