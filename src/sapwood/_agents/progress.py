"""The one definition of a built-in node that keeps state while it runs.

Such a node's rule is a `Progress`: a small record with methods that say what comes next, and never wait.
`run_by` turns it into the node's `run`, and the compiler writes the same loop in line.
"""

from __future__ import annotations

from typing import Any, ClassVar

from .._diagnostics.frames import walks
from .._kernel.fiber import FOREVER as FOREVER
from .._kernel.nursery import Nursery
from .._kernel.scope import CancelScope
from .._kernel.signals import listen as listen
from .._kernel.signals import stop_listening as stop_listening
from .._kernel.watcher import OFF as OFF
from .._kernel.watcher import ON as ON
from .._kernel.watcher import Watcher as Watcher
from .._trees.position import Position
from .._trees.status import FAILURE, SUCCESS, Status
from .context import Context, unwrap
from .state import AgentState
from .waits import wait_for

# A step is the number of the child to run, or one of these.
REST, SUCCEEDED, FAILED = -1, -2, -3  # REST: wait for `request`, and then ask `go_on`


class Progress:
    """One agent's way through one node. Compiled code keeps it from one run to the next."""

    __slots__ = ("agent", "node", "position", "scope")
    scope: CancelScope  # if `scoped`: entered round each step of a child
    request: Any

    scoped: ClassVar[bool] = False
    loops: ClassVar[bool] = False  # whether `advance` may give anything but a result
    waits: ClassVar[bool] = False  # it runs no child itself: step 0 is a wait for `request`

    def __init__(self, node: Any, agent: AgentState, position: Position) -> None:
        self.node = node
        self.agent = agent
        self.position = position
        if self.scoped:
            self.scope = agent.new_scope(position)

    def record(self) -> dict[str, Any]:
        """What sets this run apart, as plain values, beside the child that it is in."""
        return {}

    def start(self) -> int:
        """A run begins."""
        raise NotImplementedError

    def advance(self, result: object) -> int:
        """The child has given a true or false result, or None if the scope has cut it short."""
        return SUCCEEDED if result and not self.scope.interrupted else FAILED

    def go_on(self) -> int:
        raise NotImplementedError

    def stop(self) -> None:
        """The run is over, however it ended."""

    def release(self) -> None:
        """There will be no more runs."""
        if self.scoped:
            self.scope.release()

    def new_nursery(self) -> Nursery:
        return Nursery(self.scope, joins=True)

    def timers_left(self) -> list[int | None]:
        """The ticks that each timer of the scope has left, for a record."""
        return [self.agent.ticks_left(timer) for timer in self.scope.timers or ()]


def run_by(rule: type[Progress]) -> Any:
    """The `run` method of a node with that rule."""

    @walks
    async def run(self: Any, ctx: Context[Any]) -> Status:
        agent, position = unwrap(ctx)
        progress = rule(self, agent, position)
        try:
            step = progress.start()
            while step >= REST:
                if step == REST:
                    await wait_for(progress.request)
                    step = progress.go_on()
                    continue
                result = None
                if rule.scoped:
                    progress.scope.enter()
                try:
                    result = await (
                        wait_for(progress.request) if rule.waits else agent.start(position.children[step])
                    )
                except BaseException as error:
                    if not (rule.scoped and progress.scope.exit(error)):
                        raise
                else:
                    if rule.scoped:
                        progress.scope.exit(None)
                step = progress.advance(result)
            return SUCCESS if step == SUCCEEDED else FAILURE
        finally:
            try:
                progress.stop()
            finally:
                progress.release()

    run.rule = rule  # type: ignore[attr-defined]
    return run
