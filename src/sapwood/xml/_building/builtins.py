"""How each built-in type is built: as one of sapwood's own nodes where that means the same, since those
compile, and else as a node of this package."""

from collections.abc import Awaitable, Callable
from typing import Any

from ... import (
    Action,
    Condition,
    ForceFailure,
    ForceSuccess,
    Inverter,
    Node,
    Repeater,
    Retry,
    Selector,
    Sequence,
    Status,
    Timeout,
    Wait,
    sleep,
)
from .._model.blackboard import current_memory
from .._model.catalog import BUILTINS
from .._model.results import FAILURE, SUCCESS
from .._model.values import UNSET
from .._reading.resolve import Use
from .._running import controls, decorators, guarded, reactive
from .._scripts.script import fit
from .site import Site
from .traits import Traits

Build = Callable[[Site], Node[Any]]

_TICKERS = ("Reactive", "Parallel", "WhileDoElse", "Switch", "BlackboardCheck")


def ticks_its_children(use: Use, traits: Traits, *, ticked: bool) -> bool:
    """Whether the children of this node must take turns."""
    if ticked or not use.type.built_in:
        return ticked
    if use.type.name == "Timeout":
        return traits.skips or not isinstance(msec := use.ports["msec"], int) or msec == 0
    return use.type.name.startswith(_TICKERS) and not traits.conduct.is_guard


def ticking(site: Site) -> tuple[tuple[Node[Any], ...], str, frozenset[int], frozenset[int]]:
    """The fields that every ticker starts with."""
    instant = frozenset(index for index, traits in enumerate(site.child_traits) if traits.instant)
    pure = frozenset(index for index, traits in enumerate(site.child_traits) if traits.pure)
    return site.children, site.title, instant, pure


def _chain(stop_at: Status, *, yields: bool = False) -> Build:
    def build(site: Site) -> Node[Any]:
        # A skipped child looks like a success, which is all that a Sequence needs to pass over it.
        skips = site.traits.skips if stop_at is FAILURE else any(child.skips for child in site.child_traits)
        if skips or (site.ticked and not site.traits.instant):
            return controls.Chain(site.children, site.title, stop_at, yields)
        return (Sequence if stop_at is FAILURE else Selector)(*site.children, name=site.title)

    return build


def _reactive_chain(stop_at: Status) -> Build:
    def build(site: Site) -> Node[Any]:
        if site.traits.instant:
            return _chain(stop_at)(site)
        if site.traits.conduct.is_guard and not site.ticked:
            polls = any(child.conduct.polls for child in site.child_traits[:-1])
            return guarded.Guarded(site.children, site.title, stop_at, polls)
        return reactive.ReactiveChain(*ticking(site), stop_at)

    return build


def _mapped(plain: Callable[..., Node[Any]], on_success: Status, on_failure: Status) -> Build:
    def build(site: Site) -> Node[Any]:
        if site.traits.skips:
            return decorators.Mapped(site.children, site.title, on_success, on_failure)
        return plain(*site.children, name=site.title)

    return build


def _counted(port: str, again_on: Status) -> Build:
    def build(site: Site) -> Node[Any]:
        count = site.port(port)
        if (
            site.ticked
            or site.traits.skips
            or not count.constant
            or not (count.value > 0 or count.value == -1)
        ):
            return decorators.Counted(site.children, site.title, again_on, count, site.use.version == 4)
        times = None if count.value == -1 else count.value
        if again_on is FAILURE:
            return Retry(site.children[0], times, name=site.title)
        return Repeater(site.children[0], times, stop_on_failure=True, name=site.title)

    return build


def _keep_running(site: Site) -> Node[Any]:
    if site.ticked:
        return decorators.KeepRunningUntilFailure(site.children, site.title)
    return Repeater(site.children[0], stop_on_failure=True, name=site.title)


def _timeout(site: Site) -> Node[Any]:
    if ticks_its_children(site.use, site.traits, ticked=site.ticked):
        return reactive.Timeout(*ticking(site), site.port("msec"))
    return Timeout(site.children[0], site.use.ports["msec"] / 1000, name=site.title)


def _switch(site: Site) -> Node[Any]:
    cases = tuple(site.port(f"case_{number}") for number in range(1, len(site.children)))
    return reactive.Switch(
        *ticking(site), site.port("variable"), cases, site.constants, site.use.version == 3
    )


def _sleep(site: Site) -> Node[Any]:
    msec = site.port("msec")
    if msec.constant and msec.value:
        return Wait(msec.value / 1000, name=site.title)

    def wait(subject: object) -> Awaitable[None] | None:
        return sleep(duration / 1000) if (duration := msec.get()) else None

    return Action(wait, name=site.title)


def _script(site: Site) -> Node[Any]:
    script = site.script_port("code")

    def run(subject: object) -> None:
        memory = current_memory()
        script(memory).run(memory)

    return Action(run, name=site.title)


def _script_condition(site: Site) -> Node[Any]:
    script = site.script_port("code")

    def test(subject: object) -> bool:
        memory = current_memory()
        return script(memory).test(memory)

    return Condition(test, name=site.title)


def _set_blackboard(site: Site) -> Node[Any]:
    if isinstance(key := site.use.ports["output_key"], str) and not key.strip():
        return BUILDERS["AlwaysSuccess"](site)
    source, find_target = site.port("value"), site.slot_named_by("output_key")
    braced = (
        site.port("output_key").slot if site.use.version == 3 else None
    )  # there it names the entry itself

    def store(subject: object) -> bool:
        memory = current_memory()
        target, value = braced or find_target(memory), source.find(memory)
        if value is UNSET:
            return False
        try:
            if isinstance(value, str):
                value = fit(target, memory.peek(target), value, site.constants)
        except (ValueError, OverflowError) as error:
            raise source.error(str(error)) from None
        memory.write(target.name, value)
        return True

    return Action(store, name=site.title)


def _unset_blackboard(site: Site) -> Node[Any]:
    key = site.port("key")

    def remove(subject: object) -> None:
        memory = current_memory()
        if site.scope.is_local(name := key.read(memory).strip()):
            memory.write(site.scope.slot(name).name, UNSET)

    return Action(remove, name=site.title)


def _with_ports(node: Callable[..., Node[Any]], *ports: str) -> Build:
    return lambda site: node(site.children, site.title, *map(site.port, ports))


def _ticker_with_ports(node: Callable[..., Node[Any]], *ports: str) -> Build:
    return lambda site: node(*ticking(site), *map(site.port, ports))


def _parallel(node: Callable[..., Node[Any]], *ports: str) -> Build:
    def build(site: Site) -> Node[Any]:
        pure_skips = frozenset(index for index, traits in enumerate(site.child_traits) if traits.skips_purely)
        return node(*ticking(site), pure_skips, *map(site.port, ports))

    return build


def _family(prefix: str, build: Build) -> dict[str, Build]:
    return {name: build for name in BUILTINS if name.startswith(prefix)}


BUILDERS: dict[str, Build] = {
    "Sequence": _chain(FAILURE),
    "Fallback": _chain(SUCCESS),
    "AsyncSequence": _chain(FAILURE, yields=True),
    "AsyncFallback": _chain(SUCCESS, yields=True),
    "ReactiveSequence": _reactive_chain(FAILURE),
    "ReactiveFallback": _reactive_chain(SUCCESS),
    "SequenceWithMemory": lambda site: controls.SequenceWithMemory(site.children, site.title, 4),
    "SequenceStar": lambda site: controls.SequenceWithMemory(site.children, site.title, 3),
    "Parallel": _parallel(reactive.Parallel, "success_count", "failure_count"),
    "ParallelAll": _parallel(reactive.ParallelAll, "max_failures"),
    "IfThenElse": lambda site: controls.IfThenElse(site.children, site.title, site.use.place),
    "WhileDoElse": lambda site: reactive.WhileDoElse(
        *ticking(site), site.use.place, site.use.children[0].type.kind == "Action"
    ),
    "TryCatch": _with_ports(controls.TryCatch, "catch_on_halt"),
    "Inverter": _mapped(Inverter, FAILURE, SUCCESS),
    "ForceSuccess": _mapped(ForceSuccess, SUCCESS, SUCCESS),
    "ForceFailure": _mapped(ForceFailure, FAILURE, FAILURE),
    "Repeat": _counted("num_cycles", SUCCESS),
    "KeepRunningUntilFailure": _keep_running,
    "Timeout": _timeout,
    "Delay": _with_ports(decorators.Delay, "delay_msec"),
    "RunOnce": _with_ports(decorators.RunOnce, "then_skip"),
    "Precondition": lambda site: decorators.Precondition(
        site.children, site.title, site.script_port("if"), site.port("else")
    ),
    "SkipUnlessUpdated": lambda site: decorators.WhenUpdated(
        site.children, site.title, site.entry("entry"), False
    ),
    "WaitValueUpdate": lambda site: decorators.WhenUpdated(
        site.children, site.title, site.entry("entry"), True
    ),
    "WasEntryUpdated": lambda site: decorators.WasEntryUpdated((), site.title, site.entry("entry")),
    "AlwaysSuccess": lambda site: Action(lambda subject: True, name=site.title),
    "AlwaysFailure": lambda site: Action(lambda subject: False, name=site.title),
    "Script": _script,
    "ScriptCondition": _script_condition,
    "SetBlackboard": _set_blackboard,
    "UnsetBlackboard": _unset_blackboard,
    "Sleep": _sleep,
    **_family("RetryUntil", _counted("num_attempts", FAILURE)),
    **_family("SubTree", _mapped(Sequence, SUCCESS, FAILURE)),
    **_family("Switch", _switch),
    **_family("Loop", _with_ports(decorators.Loop, "queue", "value", "if_empty")),
    **_family(
        "BlackboardCheck",
        _ticker_with_ports(reactive.BlackboardCheck, "value_A", "value_B", "return_on_mismatch"),
    ),
}
