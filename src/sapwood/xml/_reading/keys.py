"""Finds the entries that a tree reads and never writes."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Literal

from .._model.blackboard import KeyScope, Slot
from .._model.errors import Place, quote
from .._model.limits import MAX_NODES
from .._model.values import UNSET, Key
from .._scripts.syntax import Syntax, parse_script
from .check import CheckedProject
from .resolve import Use

_Verb = Literal["reads", "binds", "assigns", "creates"]  # an input port binds, and a script's `=` assigns
_Access = tuple[str | None, _Verb]  # the key is None if only the run can tell which
_ASSIGNMENTS: dict[str, _Verb] = {":=": "creates", "=": "assigns"}


def note_unwritten_keys(checked: CheckedProject, constants: Container[str]) -> None:
    if not checked.project.findings.problems:  # else a write may be missing, or a subtree endless
        allowance = MAX_NODES
        for tree_id in checked.tops():
            if (allowance := allowance - checked.trees[tree_id].size) >= 0:
                _note_in(checked, tree_id, constants)


def _note_in(checked: CheckedProject, tree_id: str, constants: Container[str]) -> None:
    top, findings, model = KeyScope(tree_id), checked.project.findings, checked.project.models.get(tree_id)
    read: dict[Slot, Place] = {}
    verbs: defaultdict[Slot, set[_Verb]] = defaultdict(set)
    written = {top.slot(name) for name in model.ports} if model else set()  # by whoever uses it as a subtree
    pending = [(checked.trees[tree_id].root, top)]
    while pending:
        use, scope = pending.pop()
        assert use is not None
        for key, verb in _accesses(use, constants):
            if key is None:
                return
            verbs[slot := scope.slot(key)].add(verb)
            if verb == "creates" or {"binds", "assigns"} <= verbs[slot]:  # `=` needs a port's entry
                written.add(slot)
            else:
                read.setdefault(slot, use.place)
        if use.subtree:
            pending.append((checked.trees[use.subtree].root, use.scope_within(scope)))
        pending += [(child, scope) for child in reversed(use.children)]
    keys = sorted({slot.key for slot in written})
    for slot, place in read.items():
        if slot not in written and slot.initial is UNSET:
            if slot.name == slot.key:
                fix = "; the program must put it on the blackboard"
            else:
                fix = f' in this subtree; pass it in with {slot.key}="{{{slot.key}}}" on the <SubTree>'
            fix = findings.hint(slot.key, keys, 0.8) or fix
            what = (
                "assigned, but only := creates it" if "assigns" in verbs[slot] else "read but never written"
            )
            findings.note(place, f"entry {quote(slot.key)} is {what}{fix}")


def _accesses(use: Use, constants: Container[str]) -> Iterator[_Access]:
    for source in use.hooks.values():
        yield from _in_script(parse_script(source), constants)
    for name, port in use.type.ports.items():
        value = use.ports.get(name, port.default)
        names_target = use.type.name == "SetBlackboard" and name == "output_key"
        if not isinstance(value, Key):
            if names_target:
                yield value.strip(), "creates"
            elif port.form == "script":
                yield from _in_script(parse_script(value), constants)
        elif (port.form == "script" and use.type.name == "Script") or (names_target and use.version == 4):
            yield None, "creates"
        else:
            yield value.name, "creates" if names_target or port.direction != "input" else "binds"


def _in_script(syntax: Syntax, constants: Container[str]) -> Iterator[_Access]:
    if syntax.form == "assign":
        yield syntax.parts[0], _ASSIGNMENTS.get(syntax.parts[1], "reads")  # `+=` needs a value to start from
    elif syntax.form == "name" and syntax.parts[0] not in constants:
        yield syntax.parts[0], "reads"
    for part in syntax.parts:
        if isinstance(part, Syntax):
            yield from _in_script(part, constants)
