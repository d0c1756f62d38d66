"""A cancel scope is a stretch of one fiber that can be interrupted. It costs no fiber and no task."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from .._checks import call_plain
from .fiber import Fiber, ResumeCheck
from .host import HostScope, without
from .process import Timer

if TYPE_CHECKING:
    from .nursery import Nursery

CLOSED = -1  # the level of a scope that is not open

# A signal, its payload, the process that fired it if one did, and all that an observed watcher had heard.
Trigger: TypeAlias = tuple[Any, Any, Any, Any]


class Listening(ResumeCheck, Protocol):
    """A watcher, as its scope sees it."""

    level: int
    queued: int
    latched: bool
    period: int
    condition: Callable[[Any], object]
    find_signals: Any
    heard: Any
    tag: Any
    trips_on: bool

    @property
    def signals(self) -> tuple[Any, ...]: ...
    def arm(self) -> None: ...
    def notify(self) -> None: ...
    def release(self) -> None: ...


class CancelScope:
    """It may be entered again and again. Timers last for one entry, and watchers until `release`."""

    __slots__ = (
        *("aside", "busy", "cause", "depth", "epoch", "error", "fiber", "guards", "hosted", "interrupted"),
        *("level", "mirror", "next_level", "nursery", "outer_guards", "parent", "route", "shield", "tag"),
        *("timers", "watchers"),
    )
    parent: CancelScope | None  # while open: the next one out on this fiber
    outer_guards: tuple[ResumeCheck, ...]  # while open: the fiber's, from before
    cause: tuple[str, Any, Trigger | None]  # while open and interrupted: a reason, and the tag that decided

    def __init__(self, fiber: Fiber, tag: Any, depth: int) -> None:
        self.fiber = fiber
        self.tag = tag
        self.depth = depth  # of decisions that fall at one instant, the deepest goes first
        self.hosted = fiber.process.loop.has_tasks
        self.level = CLOSED  # a watcher hears while its own level is below this
        self.next_level = 0  # what `enter` sets it to
        # Whether `exit` has more to do than to step out. Whoever gives the scope a timer, a check, an
        # interrupt, a shield or a mirror sets it.
        self.busy = False
        self.epoch = 1  # moves on at each busy exit, so that what is left of that entry can tell
        self.interrupted = False  # stays as it is from `exit` to the next `enter`
        self.shield = False  # keeps out the cancellations of scopes further out
        self.error: BaseException | None = None  # for `exit` to raise; only ever with an interrupt
        self.timers: dict[Timer, None] | None = None
        self.watchers: tuple[Listening, ...] | list[Listening] = ()
        self.guards: tuple[ResumeCheck, ...] = ()  # what it adds to the fiber's
        self.nursery: Nursery | None = None
        self.mirror: HostScope | None = None
        self.route: Any = None  # of an observed state machine: how it comes to its next state
        self.aside: Any = None  # links of its watchers that are out of their chains; see aside.py

    @property
    def is_open(self) -> bool:
        return self.level != CLOSED

    def enter(self) -> None:
        fiber = self.fiber
        self.parent = fiber.scope
        fiber.scope = self
        self.outer_guards = fiber.guards
        if self.guards:
            fiber.guards += self.guards
        self.level = self.next_level
        self.interrupted = False
        if self.aside is not None:
            self.put_links_back()
        if self.hosted and (mirror := fiber.process.loop.host.mirror(fiber, self.shield)) is not None:
            self.mirror, self.busy = mirror, True

    def put_links_back(self) -> None:
        aside, self.aside = self.aside, None
        if aside is not None:
            aside.put_back()

    def reopen(self) -> None:
        """Enter for a fiber that is being rebuilt. It is not running, and has nothing of the host's open."""
        hosted, self.hosted = self.hosted, False
        self.enter()
        self.hosted, self.busy = hosted, True

    def exit(self, error: BaseException | None) -> bool:
        """Close the scope. True if `error` was its own cancellation, which ends here."""
        fiber = self.fiber
        fiber.scope = self.parent
        fiber.guards = self.outer_guards
        self.level = CLOSED
        if not self.busy:
            return False
        self.busy = False
        self.epoch += 1
        if self.timers is not None:
            for timer in self.timers:
                timer.cancel()
            self.timers = None
        if not self.interrupted and not self.shield and self.mirror is None:
            return False

        loop, left, mirror = fiber.process.loop, error, self.mirror
        self.cause, self.mirror = _NO_CAUSE, None
        if mirror is not None:
            try:
                if mirror.__exit__(None if error is None else type(error), error, None):
                    left = None
            except BaseException as rest:
                left = rest
        outer = self.parent
        while outer is not None and not outer.interrupted and not outer.shield:
            outer = outer.parent
        fiber.cancelled = fiber.cancel_reason is not None if outer is None else outer.interrupted
        if fiber.cancelled:
            loop.cache.clear()
        if self.hosted:
            loop.host.update(fiber)
        guarded = (fiber.guards or fiber.process.checks) and not fiber.cancelled
        if guarded and self.interrupted and error is not None and loop.current is fiber:
            fiber.check_guards()  # what follows the block is a resume like any other
        # Of several interrupted scopes, the outermost takes the cancellation.
        if left is not None and mirror is None and self.interrupted and not fiber.cancelled:
            left = None if type(left) is loop.host.cancel_type else without(left, loop.host.cancel_type)

        if self.error is not None:
            crash, self.error = self.error, None
            left = None if left is None else without(left, loop.host.cancel_type)
            if left is not None and left is not crash:
                raise BaseExceptionGroup("several errors in one branch", [crash, left]) from None
            raise crash from crash.__cause__
        if left is None or left is error:
            return left is None
        raise left from left.__cause__

    def release(self) -> None:
        """It will not be entered again: let go of the signals, and of all that points back here."""
        for watcher in self.watchers:
            watcher.release()
        for timer in self.timers or ():  # set for an entry that an error has prevented
            timer.cancel()
        self.watchers = self.guards = ()
        self.timers = self.nursery = None

    def interrupt(self, reason: str, by: Any, trigger: Trigger | None = None) -> None:
        if self.interrupted or self.level == CLOSED:
            return
        self.interrupted = self.busy = True
        self.cause = (reason, by, trigger)
        fiber = self.fiber
        scope = fiber.scope
        while scope is not self and scope is not None and scope.nursery is None and not scope.shield:
            scope = scope.parent
        if scope is self and self.nursery is None and not (self.hosted or fiber.coro.cr_running):
            fiber.cancelled = True  # with no branch, shield or task in the way, this is all there is to do
            fiber.abort(fiber.process.loop.host.cancellation)
            return
        fiber.propagate()
        if self.mirror is not None:
            self.mirror.cancel()
        fiber.deliver()

    def crash(self, error: BaseException) -> None:
        """Unwind the block, and then raise `error` from it."""
        earlier = self.error
        self.error = error if earlier is None else BaseExceptionGroup("several errors", [earlier, error])
        self.interrupt("error", self.tag)

    def set_shield(self, shield: bool) -> None:
        self.shield, self.busy = shield, True
        self.fiber.propagate()
        if self.mirror is not None:
            self.mirror.shield = shield
        self.fiber.deliver()

    def is_cut_off(self) -> bool:
        """Ask the watchers further out, before a callback runs. True if one has just cancelled this scope."""
        if self.fiber.cancelled:
            return False
        for guard in self.fiber.guards_from(self.parent):
            if guard in guard.scope.watchers:  # others are there only to hold a fiber back
                guard.check()
                if self.fiber.cancelled:
                    return True
        return False

    def add_guard(self, guard: ResumeCheck) -> None:
        self.guards += (guard,)
        if self.level != CLOSED:
            self.fiber.guards += (guard,)

    def set_alarm(self, ticks: int, callback: Callable[[], object] | None, late: bool) -> Alarm:
        """Call `callback`, or else interrupt: with that instant's timers or, if `late`, after all else."""
        alarm = Alarm()
        alarm.scope, alarm.callback, alarm.late = self, callback, late
        alarm.process = process = self.fiber.process
        self.busy = True
        if self.timers is None:
            self.timers = {alarm: None}
        else:
            self.timers[alarm] = None
        if ticks:
            process.loop.schedule(alarm, ticks)
        else:
            alarm.expire()
        return alarm


_NO_CAUSE = ("", None, None)


class Alarm(Timer):
    """Its callback may schedule it again."""

    __slots__ = ("callback", "late", "scope")
    scope: CancelScope | None  # None once cancelled
    callback: Callable[[], object] | None
    late: bool

    def cancel(self) -> None:
        self.scope = self.callback = None
        self.process.loop.unschedule(self)
        del self.process

    def expire(self) -> None:
        assert self.scope is not None
        self.waiting = None
        if self.late:
            self.process.loop.late[self.scope.depth].append(self.ring)
        else:
            self.ring()

    def ring(self) -> None:
        scope, callback = self.scope, self.callback
        if scope is None or scope.timers is None:
            return
        if self.process.pause is not None:
            self.process.pause.hold(self.ring)
            return
        if callback is None:
            del scope.timers[self]
            scope.interrupt("timeout", scope.tag)
            return
        self.process.loop.current = fiber = scope.fiber
        try:
            if not ((scope.outer_guards or self.process.checks) and fiber.context.run(scope.is_cut_off)):
                if self.process.observers:
                    fiber.context.run(self.process.call_observed, callback, scope.tag)
                else:
                    fiber.context.run(call_plain, callback)
        except BaseException as error:
            scope.crash(error)
        if self.waiting is None:
            del scope.timers[self]  # a block may set alarms for ever
