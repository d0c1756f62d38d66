"""The node types that BehaviorTree.CPP has built in: their ports and child counts."""

from typing import Any

import attrs

from ... import Status
from .ports import NodeType, Port
from .results import PROGRESS_BY_NAME
from .values import BOOL, TEXT, one_of, port_type, whole_number

HOOKS = ("_failureIf", "_successIf", "_skipIf", "_while", "_onSuccess", "_onFailure", "_post", "_onHalted")


def _status_of(value: object) -> Status:
    return Status.SUCCESS if value else Status.FAILURE


_COUNT = whole_number("int", -(2**31), 2**31 - 1)
_MILLISECONDS = whole_number("unsigned int", 0, 2**32 - 1)
_STATUS = one_of("BT::NodeStatus", PROGRESS_BY_NAME, _status_of)
_ENTRY = Port("entry", TEXT, form="entry")
_CODE = Port("code", TEXT, form="script")
_LOOPED = {"Int": int, "Bool": bool, "Double": float, "String": str}


def _leaf(name: str, *ports: Port, kind: str = "Action") -> NodeType:
    return NodeType(name, kind, {port.name: port for port in ports})


def _decorator(name: str, *ports: Port) -> NodeType:
    return NodeType(name, "Decorator", {port.name: port for port in ports}, 1, 1)


def _control(name: str, *ports: Port, least: int = 1, most: int | None = None) -> NodeType:
    return NodeType(name, "Control", {port.name: port for port in ports}, least, most)


def threshold(count: int, children: int) -> int:
    """A Parallel's count, where a negative one is counted back from the number of children."""
    return count if count >= 0 else max(children + count + 1, 0)


def counts_are_reachable(ports: dict[str, Any], children: int) -> str | None:
    for name, count in ports.items():
        if isinstance(count, int) and count > children:
            noun = "child" if children == 1 else "children"
            return f"{name} is {count}, but the node has only {children} {noun}"
    return None


def _parallel(name: str, *ports: Port) -> NodeType:
    return attrs.evolve(_control(name, *ports), rule=counts_are_reachable)


def _switch(cases: int) -> NodeType:
    names = ["variable", *(f"case_{number + 1}" for number in range(cases))]
    ports = [Port(name, optional=True) for name in names]
    return _control(f"Switch{cases}", *ports, least=cases + 1, most=cases + 1)


def _loop(suffix: str, item: Any) -> NodeType:
    return _decorator(
        f"Loop{suffix}",
        Port("queue", port_type(list[item])),
        Port("value", port_type(item), direction="output"),
        Port("if_empty", _STATUS, Status.SUCCESS),
    )


def _blackboard_check(suffix: str, item: type) -> NodeType:
    values = [Port(name, port_type(item), optional=True) for name in ("value_A", "value_B")]
    return _decorator(
        f"BlackboardCheck{suffix}", *values, Port("return_on_mismatch", _STATUS, Status.FAILURE)
    )


_IN_BOTH = [
    *map(_control, ("Sequence", "Fallback", "ReactiveSequence", "ReactiveFallback")),
    _parallel("Parallel", Port("success_count", _COUNT, -1), Port("failure_count", _COUNT, 1)),
    _control("IfThenElse", least=2, most=3),
    _control("WhileDoElse", least=2, most=3),
    *map(_switch, range(2, 7)),
    *map(_decorator, ("Inverter", "ForceSuccess", "ForceFailure", "KeepRunningUntilFailure")),
    _decorator("Repeat", Port("num_cycles", _COUNT)),
    _decorator("RetryUntilSuccessful", Port("num_attempts", _COUNT)),
    _decorator("Timeout", Port("msec", _MILLISECONDS)),
    _decorator("Delay", Port("delay_msec", _MILLISECONDS)),
    _leaf("AlwaysSuccess"),
    _leaf("AlwaysFailure"),
    _leaf("SetBlackboard", Port("value"), Port("output_key", TEXT)),
    NodeType("SubTree", "SubTree", any_port=True),
]
_IN_V4 = [
    *map(_control, ("AsyncSequence", "AsyncFallback", "SequenceWithMemory")),
    _parallel("ParallelAll", Port("max_failures", _COUNT, 1)),
    _control("TryCatch", Port("catch_on_halt", BOOL, False), least=2),
    _decorator("RunOnce", Port("then_skip", BOOL, True)),
    _decorator("Precondition", Port("if", TEXT, form="script"), Port("else", _STATUS, Status.FAILURE)),
    *(_loop(suffix, item) for suffix, item in _LOOPED.items()),
    _decorator("SkipUnlessUpdated", _ENTRY),
    _decorator("WaitValueUpdate", _ENTRY),
    _leaf("Script", _CODE),
    _leaf("ScriptCondition", _CODE, kind="Condition"),
    _leaf("UnsetBlackboard", Port("key", TEXT)),
    _leaf("Sleep", Port("msec", _MILLISECONDS)),
    _leaf("WasEntryUpdated", _ENTRY, kind="Condition"),
]
_IN_V3 = [
    _control("SequenceStar"),
    _decorator("RetryUntilSuccesful", Port("num_attempts", _COUNT)),
    *(_blackboard_check(suffix, item) for suffix, item in _LOOPED.items()),
    NodeType("SubTreePlus", "SubTree", any_port=True),
]

BUILTINS = {node.name: attrs.evolve(node, built_in=True) for node in (*_IN_BOTH, *_IN_V4, *_IN_V3)}
V4_ONLY = frozenset(node.name for node in _IN_V4)
V3_ONLY = frozenset(node.name for node in _IN_V3)
V3_PARALLEL_PORTS = {
    "success_threshold": "success_count",
    "threshold": "success_count",
    "failure_threshold": "failure_count",
}
