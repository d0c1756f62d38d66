"""Nav2's four control nodes, on sapwood's public contract. README.md says how they differ from ticks."""

import attrs

from sapwood import Branch, Context, Countdown, Node, Status, next_frame, sleep


@attrs.frozen
class PipelineSequence(Node):
    """A sequence that keeps running the children which it has passed. Any failure ends it."""

    children: tuple[Node, ...]

    async def run(self, ctx: Context) -> Status:
        running: dict[int, Branch] = {}
        front = successes = 0  # `front` is the furthest child that has been reached
        async with ctx.group() as group:
            while True:
                for index, child in enumerate(self.children):
                    if index not in running:
                        if index < front:
                            with ctx.repeating():
                                running[index] = group.start(child)
                        else:
                            running[index] = group.start(child)
                        await group.wait(successes=0)  # lets it do all that it can at this instant
                    if running[index].done:
                        if not running.pop(index).status:
                            return Status.FAILURE
                        successes += 1
                    elif index >= front:
                        front = index
                        break
                else:
                    return Status.SUCCESS

                if len(running) > front:  # nothing is to be run again, so no frames are needed
                    await group.wait(successes=successes + 1, failures=1)
                else:
                    while not await next_frame():  # a frame that ends at this instant has had its pass
                        pass
                    await group.wait(successes=0)
        raise AssertionError("the loop ends only by returning")


@attrs.frozen
class RecoveryNode(Node):
    """Runs `recovery` after each failure of `task`, and tries again if that has succeeded."""

    task: Node
    recovery: Node
    number_of_retries: int = attrs.field(default=1, validator=attrs.validators.ge(0))

    async def run(self, ctx: Context) -> Status:
        for _ in range(self.number_of_retries):
            if await ctx.run(self.task):
                return Status.SUCCESS
            if not await ctx.run(self.recovery):
                return Status.FAILURE
        return await ctx.run(self.task)


@attrs.define
class Turn:
    index: int = 0


@attrs.frozen
class RoundRobin(Node):
    """Tries its children in turn until one succeeds, and begins after that one the next time."""

    children: tuple[Node, ...]
    wrap_around: bool = False

    async def run(self, ctx: Context) -> Status:
        turn = ctx.state(Turn)
        # Only a success keeps the place: after a failure or a halt, it starts over.
        first, turn.index = turn.index, 0
        count = len(self.children)
        for index in range(first, first + count):
            status = await ctx.run(self.children[index % count])
            if index == count - 1 and not self.wrap_around:
                break  # as in Nav2, even if that last child has succeeded
            if status:
                turn.index = (index + 1) % count
                return status
        return Status.FAILURE


@attrs.define
class Rest:
    countdown: Countdown | None = None


@attrs.frozen
class RateController(Node):
    """Runs its child at once on a fresh entry. A repeat waits until a period after the last success."""

    child: Node
    hz: float = attrs.field(default=10.0, validator=attrs.validators.gt(0))

    async def run(self, ctx: Context) -> Status:
        rest = ctx.state(Rest)
        if not ctx.repeated or rest.countdown is None:
            rest.countdown = ctx.countdown(1 / self.hz)
        elif rest.countdown.remaining:
            await sleep(rest.countdown.remaining)
        status = await ctx.run(self.child)
        if status:
            rest.countdown = ctx.countdown(1 / self.hz)
        return status
