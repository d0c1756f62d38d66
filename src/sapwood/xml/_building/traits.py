"""What can be told of a node before it runs. This decides how cheaply it can be built."""

from collections.abc import Mapping

import attrs

from .._model.results import SKIPPED
from .._model.values import Key
from .._reading.check import CheckedTree
from .._reading.resolve import Use
from .._scripts.syntax import parse_script
from .guards import Conduct, conduct_of

# Given children that do the same, these end at once and keep nothing from one run to the next.
_TRANSPARENT = {
    *("Sequence", "Fallback", "ReactiveSequence", "ReactiveFallback", "IfThenElse", "WhileDoElse"),
    *("Inverter", "ForceSuccess", "ForceFailure", "SubTree", "SubTreePlus", "AlwaysSuccess", "AlwaysFailure"),
}
_INSTANT_LEAVES = {"Script", "ScriptCondition", "SetBlackboard", "UnsetBlackboard", "WasEntryUpdated"}
_SKIPPED_ONLY_IF_ALL_ARE = {
    *("Sequence", "AsyncSequence", "SequenceWithMemory", "SequenceStar", "ReactiveSequence"),
    *("Fallback", "AsyncFallback", "ReactiveFallback", "Parallel", "ParallelAll"),
}
# These run nothing before the child whose skip they pass on, apart from other children that are skipped.
_PASS_A_SKIP_ON = {
    *_SKIPPED_ONLY_IF_ALL_ARE,
    *("Inverter", "ForceSuccess", "ForceFailure", "SubTree", "SubTreePlus", "Timeout", "RunOnce"),
    *("SkipUnlessUpdated", "Repeat", "RetryUntilSuccessful", *(f"Switch{cases}" for cases in range(2, 7))),
}
_PRECONDITIONS = ("_failureIf", "_successIf", "_skipIf", "_while")
_STATUS_PORTS = ("else", "if_empty", "return_on_mismatch")


@attrs.frozen
class Traits:
    skips: bool  # it may give SKIPPED
    instant: bool  # it never waits
    skips_purely: bool  # if it is skipped as it starts, it has done nothing but read the blackboard
    pure: bool  # it is instant, and does nothing but read the blackboard
    conduct: Conduct


class Survey:
    def __init__(self, trees: Mapping[str, CheckedTree]) -> None:
        self._trees = trees
        self._known: dict[Use, tuple[Traits, Traits]] = {}

    def children(self, use: Use) -> list[Use]:
        root = self._trees[use.subtree].root if use.subtree else None
        return [root] if root else use.children

    def bare(self, use: Use) -> Traits:
        """Without its pre- and post-conditions."""
        return self._survey(use)[0]

    def whole(self, use: Use) -> Traits:
        return self._survey(use)[1]

    def _survey(self, use: Use) -> tuple[Traits, Traits]:
        if use not in self._known:
            children = []
            for child in self.children(use):  # not a comprehension, which would double the depth of the stack
                children.append(self._survey(child)[1])
            conduct = conduct_of(use, [child.conduct for child in children])
            if any(child.skips for child in children):
                conduct = attrs.evolve(conduct, is_guard=False, yields=conduct.yields or conduct.is_guard)
            skips = _skips(use, children)
            skips_purely = not skips or _skips_purely(use, children)
            bare = Traits(skips, _instant(use, children), skips_purely, _pure(use, children), conduct)
            tests = [source for name, source in use.hooks.items() if name in _PRECONDITIONS]
            whole = attrs.evolve(
                bare,
                skips=skips or "_skipIf" in use.hooks or "_while" in use.hooks,
                skips_purely=skips_purely and all(map(_reads, tests)),
                pure=bare.pure and all(map(_reads, use.hooks.values())),
            )
            self._known[use] = bare, whole
        return self._known[use]


def _skips(use: Use, children: list[Traits]) -> bool:
    name = use.type.name
    if not use.type.built_in:
        return False
    if name == "SkipUnlessUpdated" or (name == "RunOnce" and use.ports.get("then_skip") is not False):
        return True
    if any(isinstance(value := use.ports.get(port), Key) or value is SKIPPED for port in _STATUS_PORTS):
        return True
    return (all if name in _SKIPPED_ONLY_IF_ALL_ARE else any)(child.skips for child in children)


def _skips_purely(use: Use, children: list[Traits]) -> bool:
    only_reads = use.type.name == "Precondition" and isinstance(code := use.ports["if"], str) and _reads(code)
    return (only_reads or use.type.name in _PASS_A_SKIP_ON) and all(each.skips_purely for each in children)


def _instant(use: Use, children: list[Traits]) -> bool:
    if not use.type.built_in:
        return use.type.instant
    known = use.type.name in _TRANSPARENT or use.type.name in _INSTANT_LEAVES
    return known and all(child.instant for child in children)


def _pure(use: Use, children: list[Traits]) -> bool:
    if not use.type.built_in:
        return False
    if use.type.name == "ScriptCondition":
        return isinstance(code := use.ports["code"], str) and _reads(code)
    return use.type.name in _TRANSPARENT and all(child.pure for child in children)


def _reads(source: str) -> bool:
    return not parse_script(source).assigns
