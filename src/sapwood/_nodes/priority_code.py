"""Priority as compiled code. It does what `Priority.run` does, but a pass in which nothing happens
allocates nothing: the guards are tested in line, and their watches stay on from one pass to the next.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .._runtime.checks import holds
from .._runtime.compiler import Source
from .._runtime.context import Context
from .._runtime.position import Position
from .._runtime.scope import Scope
from .._runtime.watch import Watch, is_steady
from .brake import Brake
from .guard import Guard
from .timing import Cooldown, cooldown_left

if TYPE_CHECKING:
    from .._runtime.agent import Agent

MOST_CHILDREN = 64  # Python nests each `elif` in the one before


class _Rung:
    """What all agents share about one Guard among the children."""

    def __init__(self, position: Position, guard: Guard[Any]) -> None:
        self.position = position
        self.guard = guard
        self.level = position._index
        self.cools = type(guard.child) is Cooldown
        self.steady = is_steady(guard.watch, guard.every) and not self.cools

    def cooling(self, agent: Agent[Any]) -> float:
        return cooldown_left(Context(agent, self.position.children[0]))


class _Ladder(Scope):
    """The scope of one Priority. Its level is the number of the running child."""

    __slots__ = ("armed", "brake", "rungs", "stayed_true")

    def __init__(self, rungs: tuple[_Rung, ...], agent: Agent[Any], position: Position) -> None:
        super().__init__(agent, position)
        self.rungs = rungs
        self.armed = 0  # up to this level, all guards to the left have standing watches
        self.brake: Brake | None = None
        self.stayed_true = 0  # a bit for each guard whose branch failed, until it is seen to be false

    def arm(self) -> None:
        all_steady = True
        for rung in self.rungs:
            if rung.level >= self._level:
                break
            if not rung.steady:
                all_steady = False
                watch = _RungWatch(self, rung)
                self._attach(watch)
                if rung.cools and (left := rung.cooling(self._agent)):
                    self.call_after(left, watch.recheck)
            elif not self._standing or self._standing[-1]._level < rung.level:
                self._standing += (_RungWatch(self, rung),)
        if all_steady:
            self.armed = self._level

    def has_risen(self, rung: _Rung) -> bool:
        if (rung.cools and rung.cooling(self._agent)) or not holds(rung.guard.when, self._agent._subject):
            self.stayed_true &= ~(1 << rung.level)
            return False
        return not self.stayed_true >> rung.level & 1

    async def next_child(self, result: object) -> int | None:
        """After a failure or an interrupt: the number of the child to try next, or None for success."""
        following = self._level
        if result is not None:
            self.stayed_true |= 1 << following
            following += 1
        if self.brake is None:
            self.brake = Brake(Context(self._agent, self._position), len(self._position.children))
        await self.brake.apply()
        for rung in self.rungs:
            if rung.level < following and self.has_risen(rung):
                self.stayed_true &= (1 << rung.level) - 1
                return rung.level
        return None if result else following


class _RungWatch(Watch):
    __slots__ = ("_rung",)
    _scope: _Ladder

    def __init__(self, ladder: _Ladder, rung: _Rung) -> None:
        super().__init__(ladder, rung.guard.when, True, rung.guard.watch, rung.guard.every, rung.position)
        self._rung = rung
        self._level = rung.level

    def has_tripped(self, subject: Any) -> bool:
        return self._scope.has_risen(self._rung)


def fuse_priority(source: Source, position: Position) -> None:
    rungs = {p._index: _Rung(p, p._runs) for p in position.children if type(p._runs) is Guard}
    first, result = source.local("first"), source.local("result")
    source.start()
    ladder = source.scope(functools.partial(_Ladder, tuple(rungs.values())))
    source.line(f"{ladder}.brake = None", f"{first} = {ladder}.stayed_true = 0")
    with source.block("while True:"):
        for level in range(len(position.children)):
            tests = [f"{first} <= {level}"]
            if rung := rungs.get(level):
                tests += [f"not {source.constant(rung.cooling)}(agent)"] * rung.cools
                tests.append(source.truth(rung.guard.when))
            source.line(f"{'elif' if level else 'if'} {' and '.join(tests)}: choice = {level}")
        source.line("else: ok = False; break", f"{ladder}._level = choice", f"{result} = None")
        with source.block(f"with {ladder}:"):
            source.line(f"if choice > {ladder}.armed: {ladder}.arm()")
            with source.unless_traced(f"{source.constant(position.children)}[choice]"):
                source.switch("choice", position.children)
            source.line(f"{result} = ok")
        source.line(
            f"if {result} and not {ladder}.interrupted: break",
            f"{first} = await {ladder}.next_child({result})",
            f"if {first} is None: ok = True; break",
        )
