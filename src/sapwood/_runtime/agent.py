from __future__ import annotations

import contextvars
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

import trio

from .checks import brief, check_plain_function
from .events import Observer
from .fiber import Fiber, Park
from .host import Waker, current_library, make_waker, running_fiber
from .local import inherited_agent, local
from .node import MAX_DEPTH, Node
from .pause import Pause
from .position import Position
from .rng import Random
from .status import Status
from .stepped import SteppedHost
from .timers import Sleeper
from .where import Activity, activities, blame

if TYPE_CHECKING:
    from collections.abc import Callable

    import typing_extensions

    from .loop import Loop
    from .scheduler import Scheduler

    T = typing_extensions.TypeVar("T", default=Any)
else:
    T = TypeVar("T")


class Extras:
    """What most agents of a crowd never need. The defaults are on the class, and cost them nothing."""

    random: Random | None = None
    node_state: dict[Any, Any] | None = None
    agent_state: dict[Any, Any] | None = None
    blackboard: Any = None  # belongs to sapwood.xml, and outlives the run
    error: BaseException | None = None
    owned = False  # its error belongs to the caller of run()
    on_done: dict[Callable[[], None], None] | None = None
    next_root: Position | None = None
    next_context: contextvars.Context
    paused_ticks = 0
    nesting = 0  # how many agents' leaves run this one
    nested: dict[Agent[Any], None] | None = None
    visitors: dict[Sleeper, None] | None = None
    did_io = False
    io_tick = io_passes = 0


class Agent(Generic[T]):
    """One walk of a tree for one subject."""

    __slots__ = (
        "__weakref__",
        "_cancelled",
        "_extras",
        "_fiber",
        "_loop",
        "_name",
        "_number",
        "_observers",
        "_pause",
        "_root",
        "_status",
        "_subject",
    )
    _loop: Loop

    @overload
    def __init__(self: Agent[None], tree: Node[None], *, name: str | None = None) -> None: ...
    @overload
    def __init__(self, tree: Node[T], subject: T, *, name: str | None = None) -> None: ...
    def __init__(self, tree: Node[Any], subject: Any = None, *, name: str | None = None) -> None:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"name= must be a string; got {brief(name)}")
        self._root = Position.of(tree)
        self._subject = subject
        self._name = name
        self._cancelled = False
        self._number: int | None = None
        self._fiber: Fiber | None = None
        self._status: Status | None = None
        self._observers: tuple[Observer, ...] = ()
        self._pause: Pause | None = None
        self._extras: Extras | None = None

    def __repr__(self) -> str:
        return f"<Agent {self.name!r}>"

    @property
    def tree(self) -> Node[T]:
        return self._root.node

    @property
    def subject(self) -> T:
        return self._subject  # type: ignore[no-any-return]

    @property
    def name(self) -> str:
        if self._name is not None:
            return self._name
        return "agent" if self._number is None else f"agent-{self._number}"

    @property
    def number(self) -> int | None:
        """Its place in the order of spawning, from 0. None until it is spawned or run."""
        return self._number

    @property
    def scheduler(self) -> Scheduler:
        if self._number is None:
            raise RuntimeError(f"{self!r} has not started: spawn it, or `await agent.run()`")
        return self._loop.world

    @property
    def done(self) -> bool:
        """Whether it has ended and its cleanup has run."""
        return self._fiber is None and (self._number is not None or self._cancelled)

    @property
    def status(self) -> Status | None:
        """None unless it ran to its end."""
        return self._status

    @property
    def error(self) -> BaseException | None:
        return None if self._extras is None else self._extras.error

    @property
    def paused(self) -> bool:
        return self._pause is not None

    @property
    def random(self) -> Random:
        """Its own generator, derived from the scheduler's seed and its number."""
        more = self._extras or self._more()
        if more.random is None:
            more.random = Random(f"{self.scheduler.seed}/{self._number}")
        return more.random

    async def run(self, scheduler: Scheduler | None = None) -> Status | None:
        """Run the tree and give its result, or None if `cancel()` ended it. Its error is raised here."""
        if self._number is not None:
            raise RuntimeError(f"{self!r} has already started: use `await agent.wait()`, or make a new Agent")
        more = self._more()
        if self._cancelled:
            return None
        caller = running_fiber()
        outer = inherited_agent.get() if caller is None else caller.agent
        if outer is not None and (outer.done or scheduler not in (None, outer._loop.world)):
            outer = None
        waker: Waker
        if caller is not None:
            waker = Park(caller, "an agent that it runs", self.cancel)
            scheduler = scheduler or caller.agent._loop.world
        else:
            library = current_library("agent.run()")
            waker = library.waker()
            scheduler = scheduler or (library.shared_scheduler() if outer is None else outer._loop.world)
            if isinstance(scheduler._loop.host, SteppedHost) and trio.lowlevel.in_trio_task():
                raise RuntimeError(
                    "a trio task cannot run an agent on a scheduler that moves only by step(): "
                    "use `async with open_scheduler()`, or leave the scheduler out"
                )
        more.owned = True
        more.nesting = 0 if outer is None else outer._more().nesting + 1
        inline = caller is not None and outer is not None
        try:
            if caller is None:
                await library.check_cancelled()
            elif caller.cancelled:
                caller.checkpoint()
            more.on_done = {**(more.on_done or {}), (waker.hand_back if inline else waker.wake): None}  # type: ignore[attr-defined]
            scheduler._admit(self, 0, caller if inline else None)
            if outer is not None:
                self._nest_in(outer)
            if not self.done:
                await waker.wait()
        except GeneratorExit:
            raise
        except BaseException:
            self.cancel()
            if not self.done:
                await waker.wait_shielded()
            if more.error is None:
                raise
        if more.error is not None:
            raise more.error
        return self._status

    async def wait(self) -> Status | None:
        """Wait until it is done, and give its status. This neither cancels it nor raises its error."""
        caller = running_fiber()
        if caller is not None and caller.agent is self:
            raise RuntimeError(f"{self!r} cannot wait for its own end")
        if not self.done:
            waker, more = make_waker(self.name), self._more()
            on_done = more.on_done = more.on_done or {}
            on_done[waker.wake] = None
            try:
                await waker.wait()
            finally:
                (more.on_done or {}).pop(waker.wake, None)
        elif caller is None:
            await current_library("agent.wait()").sleep(0)
        return self._status

    def cancel(self) -> None:
        """Interrupt the whole tree. It is done once its cleanup has run."""
        if self._fiber is not None:
            self._check_thread()
            self._cancelled = True
            if self._pause is not None:
                self.resume()
            self._fiber.kill("cancelled")
        elif self._number is None:
            self._cancelled = True
            self._announce_done()

    def pause(self) -> None:
        """Stop its clock. Called from its own leaf, this takes hold at the next wait."""
        if self._live() and self._pause is None and not self._cancelled:
            self._pause = Pause(self)
            for agent in self._more().nested or ():
                agent.pause()

    def resume(self) -> None:
        if self._pause is not None:
            self._check_thread()
            self._pause.end()
            for agent in self._more().nested or ():
                agent.resume()

    def swap(self, tree: Node[T]) -> None:
        """Interrupt the tree and, after its cleanup, start `tree` on the same subject."""
        root = Position.of(tree)
        if self.done:
            raise RuntimeError(f"{self!r} is done, so it has no tree to swap: spawn a new agent")
        fiber = self._fiber
        if fiber is None or (fiber.coro is None and not fiber.killed):
            self._root = root
        else:
            self._check_thread()
            more = self._more()
            more.next_root, more.next_context = root, fiber.context
            fiber.kill("swapped")

    def where(self) -> tuple[Activity, ...]:
        """Its active paths, left to right, and what each waits for. This needs no tracing."""
        return tuple(activities(self))

    def observe(self, observer: Observer) -> None:
        """Call `observer(event)` as nodes start and end, from the next pass of the tree at the latest."""
        check_plain_function(observer, "an observer")
        if observer not in self._observers:
            self._observers += (observer,)
        if self._number is not None:
            self._loop.traced = True

    def unobserve(self, observer: Observer) -> None:
        self._observers = tuple(other for other in self._observers if other != observer)

    def _more(self) -> Extras:
        if self._extras is None:
            self._extras = Extras()
        return self._extras

    def _live(self) -> bool:
        if self.done:
            return False
        self.scheduler._loop.host.knock()
        return True

    def _check_thread(self) -> None:
        if local.loop is not self._loop:
            self._loop.host.knock()

    def _clock(self) -> int:
        tick = self._loop.tick if self._pause is None else self._pause.since
        return tick if self._extras is None else tick - self._extras.paused_ticks

    def _depth(self, position: Position) -> int:
        return position.depth if self._extras is None else position.depth + self._extras.nesting * MAX_DEPTH

    def _nest_in(self, outer: Agent[Any]) -> None:
        if self.done:
            return
        more, outer_more = self._more(), outer._more()
        siblings = outer_more.nested = outer_more.nested or {}
        siblings[self] = None
        assert more.on_done is not None
        more.on_done[lambda: siblings.pop(self)] = None
        if outer.paused:
            self.pause()

    def _blame(self, error: BaseException) -> None:
        blame(error, self)

    def _fail(self, error: BaseException) -> None:
        self._blame(error)
        self._more().error = self.error or error
        self.cancel()

    def _root_ended(self, status: Status | None, error: BaseException | None) -> None:
        loop, more = self._loop, self._extras
        if error is not None:
            more = self._more()
            more.error = error
        if more is not None:
            root, more.next_root, more.node_state = more.next_root, None, None
            if root is not None and not self._cancelled and more.error is None:
                self._root = root
                self._fiber = Fiber(self, more.next_context.copy(), None)
                del more.next_context
                loop.post(self._fiber)
                return
            more.agent_state = None
        if self._pause is not None:
            self._pause.end()  # for tasks of its leaves that outlive it
        self._fiber = None
        self._status = status
        loop.world._retire(self)
        if more is not None:
            self._announce_done()

    def _announce_done(self) -> None:
        more = self._more()
        callbacks, more.on_done = more.on_done, None
        for callback in callbacks or ():
            callback()
