"""Finds the entries that a tree reads and never writes."""

from collections.abc import Container, Iterator

from .._model.blackboard import KeyScope, Slot
from .._model.errors import Place, quote
from .._model.limits import MAX_NODES
from .._model.values import UNSET, Key
from .._scripts.syntax import Syntax, parse_script
from .check import CheckedProject
from .resolve import Use

_Access = tuple[str | None, bool]  # a key, or None if only the run can tell which, and whether it is written


def note_unwritten_keys(checked: CheckedProject, constants: Container[str]) -> None:
    if not checked.project.findings.problems:  # else a write may be missing, or a subtree endless
        allowance = MAX_NODES
        for tree_id in checked.tops():
            if (allowance := allowance - checked.trees[tree_id].size) >= 0:
                _note_in(checked, tree_id, constants)


def _note_in(checked: CheckedProject, tree_id: str, constants: Container[str]) -> None:
    top, findings, model = KeyScope(tree_id), checked.project.findings, checked.project.models.get(tree_id)
    read: dict[Slot, Place] = {}
    written = {top.slot(name) for name in model.ports} if model else set()  # by whoever uses it as a subtree
    pending = [(checked.trees[tree_id].root, top)]
    while pending:
        use, scope = pending.pop()
        assert use is not None
        for key, writes in _accesses(use, constants):
            if key is None:
                return
            if writes:
                written.add(scope.slot(key))
            else:
                read.setdefault(scope.slot(key), use.place)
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
            findings.note(place, f"entry {quote(slot.key)} is read but never written{fix}")


def _accesses(use: Use, constants: Container[str]) -> Iterator[_Access]:
    for source in use.hooks.values():
        yield from _in_script(parse_script(source), constants)
    for name, port in use.type.ports.items():
        value = use.ports.get(name, port.default)
        names_target = use.type.name == "SetBlackboard" and name == "output_key"
        if not isinstance(value, Key):
            if names_target:
                yield value.strip(), True
            elif port.form == "script":
                yield from _in_script(parse_script(value), constants)
        elif use.type.name == "Script" or (names_target and use.version == 4):
            yield None, True
        else:
            yield value.name, names_target or port.direction != "input"


def _in_script(syntax: Syntax, constants: Container[str]) -> Iterator[_Access]:
    if syntax.form == "assign":
        yield syntax.parts[0], syntax.parts[1] in (":=", "=")  # `+=` needs a value to start from
    elif syntax.form == "name" and syntax.parts[0] not in constants:
        yield syntax.parts[0], False
    for part in syntax.parts:
        if isinstance(part, Syntax):
            yield from _in_script(part, constants)
