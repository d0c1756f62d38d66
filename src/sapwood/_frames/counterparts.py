"""Finds an await or a cleanup again in a function that has been edited.

The statements before an await are *behind* it, and the others are *ahead*. Going on is safe if each edit
stays on its side, and no edit ahead counts on one behind. Anything else is a doubt, and is refused.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from operator import attrgetter
from types import CellType

import attrs

from .errors import refusal
from .points import AwaitPoint, Outline, outline_for
from .sketches import CALL, LOG, NOTHING, WAIT, Cleanup, Site, Sketch, Statement, sketch_of

_CHANGED = "has changed since the save, and "
_MOVED = "a statement may have moved from one side of its await to the other"


@attrs.frozen
class _Difference:
    """Between the statements on one side of an await, before and after an edit."""

    removed: list[Statement]  # these two have the statements that were edited too
    added: list[Statement]

    @classmethod
    def between(cls, old: Sequence[Statement], new: Sequence[Statement]) -> _Difference:
        old, new = ([each for each in side if each.role != NOTHING] for side in (old, new))
        return cls(old, new).without_pairs(attrgetter("place", "digest"))

    def without_pairs(self, key: Callable[[Statement], Hashable] = attrgetter("gist")) -> _Difference:
        return _Difference(_unpaired(self.removed, self.added, key), _unpaired(self.added, self.removed, key))

    def __add__(self, other: _Difference) -> _Difference:
        return _Difference(self.removed + other.removed, self.added + other.added)

    @property
    def edited(self) -> list[Statement]:
        return self.removed + self.added

    @property
    def size(self) -> int:
        return len(self.removed) + len(self.without_pairs().added)


def _unpaired(
    these: list[Statement], others: list[Statement], key: Callable[[Statement], Hashable]
) -> list[Statement]:
    left, unpaired = Counter(map(key, others)), []
    for statement in these:
        left[key(statement)] -= 1
        if left[key(statement)] < 0:
            unpaired.append(statement)
    return unpaired


@attrs.frozen(eq=False)
class Counterpart:
    """The await of an edited function that stands for one of the saved function."""

    point: AwaitPoint
    _needs: frozenset[str]
    behind: _Difference
    ahead: _Difference

    def adapt(self, variables: Mapping[str, object]) -> dict[str, object]:
        """The saved variables, as the new code takes them."""
        outline = self.point.outline
        cells = outline.as_cells(variables)
        adapted: dict[str, object] = {}
        for name in cells.keys() & variables:
            is_bound, is_shared = (
                cells[name] != CellType(),
                name in outline.cells and name not in outline.unshared,
            )
            if is_bound or (is_shared and name not in self._needs):
                adapted[name] = cells[name] if is_shared else cells[name].cell_contents
        for name in sorted(self._needs.difference(adapted)):
            raise refusal(
                outline.code, f"{_CHANGED}it will read `{name}`, which is not in the save", self.point.line
            )
        return adapted


def counterpart_of(function: object, saved: Sketch, number: int) -> Counterpart:
    outline = outline_for(function)
    site, sketch = saved.sites[number], sketch_of(outline)
    own = saved.statements[site.statement]
    candidates = []
    for new_number, new_site in enumerate(sketch.sites):
        if new_site.form == site.form:
            at, new_at = site.statement, new_site.statement
            behind = _Difference.between(saved.statements[:at], sketch.statements[:new_at])
            ahead = _Difference.between(saved.statements[at + 1 :], sketch.statements[new_at + 1 :])
            size = behind.size + ahead.size + (sketch.statements[new_at].digest != own.digest)
            candidates.append((size, new_number, behind, ahead))
    if not candidates:
        raise refusal(outline.code, f"{_CHANGED}has no such await inside the same loops and blocks")
    (size, number, behind, ahead), *others = sorted(candidates, key=lambda each: each[:2])
    point, new_site = outline.point(number), sketch.sites[number]
    new_own = sketch.statements[new_site.statement]
    if (others and others[0][0] == size) or _may_be_another(own, new_own, behind, ahead):
        raise refusal(outline.code, f"{_CHANGED}it is not clear which of its awaits it was at")
    if own.gist != new_own.gist:  # its arguments were worked out before it began to wait
        behind += _Difference(*([each._replace(role=CALL, changes=())] for each in (own, new_own)))
    if doubt := _doubt(behind, ahead) or _changed_iterable(new_site, behind):
        raise refusal(outline.code, _CHANGED + doubt, point.line)
    # One that the old code would have found unbound too is not missing, unless an edit concerns it.
    concerned = {_root(path) for each in (behind + ahead).edited for path in (*each.changes, *each.mentions)}
    needs = frozenset(new_site.live) - (set(site.live) - concerned)
    return Counterpart(point, needs, behind, ahead)


def check_together(counterparts: Sequence[Counterpart]) -> None:
    """For functions that await each other, as a statement may have moved from one into the next."""
    behind = ahead = _Difference([], [])
    for each in counterparts:
        behind, ahead = behind + each.behind, ahead + each.ahead
    if doubt := _doubt(behind, ahead):
        point = counterparts[0].point
        raise refusal(
            point.outline.code, f"and what it awaits have changed since the save, and {doubt}", point.line
        )


def _may_be_another(own: Statement, new_own: Statement, behind: _Difference, ahead: _Difference) -> bool:
    """Whether what looks like an edit of the awaiting statement may be its like, from elsewhere."""
    if own.digest == new_own.digest:
        return False
    unpaired = behind.without_pairs() + ahead.without_pairs()
    others = unpaired if own.role == WAIT else behind + ahead  # the length of a wait is only a setting
    return (
        any(each.gist == new_own.gist for each in unpaired.removed)
        or any(each.digest == new_own.digest for each in others.removed)
        or any(each.digest == own.digest for each in others.added)
    )


def _doubt(behind: _Difference, ahead: _Difference) -> str | None:
    for source, target in ((behind, ahead), (ahead, behind)):
        if {each.digest for each in source.removed if each.role != WAIT} & {
            each.digest for each in target.added
        }:
            return _MOVED
        # It may have been edited as it moved, so any that has gone may be any that has come.
        if _sorts(source.without_pairs().removed) & _sorts(target.without_pairs().added):
            return _MOVED
    return _joint_edit(behind.edited, ahead.edited)


def _sorts(statements: Iterable[Statement]) -> set[str | None]:
    return {each.role if each.role in (WAIT, LOG) else None for each in statements}


def _joint_edit(behind: Iterable[Statement], ahead: Collection[Statement]) -> str | None:
    """As when a factor is changed both where it is applied and where it is taken back."""
    for first in behind:
        for second in ahead:
            is_same_call = first.role == CALL and first.gist == second.gist
            if not is_same_call and (path := _shared(first.changes, second.mentions)):
                return f"what it does with `{path}` was edited both before and after its await"
    return None


def _changed_iterable(site: Site, behind: _Difference) -> str | None:
    for each in behind.edited:
        is_call = each.role == CALL  # of what it is given, only the owner of its method counts
        changes = [path for path in each.changes if not is_call or path not in each.mentions]
        if path := _shared(changes, site.iterates):
            return f"`{path}`, which its loop goes through, is no longer made in the same way"
    return None


def _shared(changes: Iterable[str], mentions: Sequence[str]) -> str | None:
    return next(
        (path for path in changes if any(f"{each}.".startswith(f"{path}.") for each in mentions)), None
    )


def _root(path: str) -> str:
    return path.partition(".")[0]


def cleanup_in(outline: Outline, fingerprint: str, saved: Sketch, number: int) -> tuple[int, bool]:
    """The number of a saved cleanup in the edited function, and whether it is just as it was."""
    if fingerprint == outline.fingerprint:
        return range(len(sketch_of(outline).cleanups))[number], True
    old, sketch = saved.cleanups[number], sketch_of(outline)
    alike = {at: each for at, each in enumerate(sketch.cleanups) if each.is_finally == old.is_finally}
    for at, new in alike.items():
        if _digests(sketch, new) == _digests(saved, old):
            return at, True
    # It has been edited, so it must be the only one that has kept any of the statements, and vice versa.
    unchanged = {_digests(sketch, each) for each in sketch.cleanups} & {
        _digests(saved, each) for each in saved.cleanups
    }
    pairs = [
        (was, at)
        for was in saved.cleanups
        for at, new in alike.items()
        if unchanged.isdisjoint([_digests(saved, was), _digests(sketch, new)])
        and _gists(saved, was) & _gists(sketch, new)
    ]
    mine = [at for was, at in pairs if was == old]
    if len(mine) != 1 or sum(at == mine[0] for _, at in pairs) != 1:
        raise refusal(outline.code, "has changed since the save, and no longer has that cleanup")
    new = alike[mine[0]]
    behind = _Difference.between(_set_up(saved, old), _set_up(sketch, new))
    inside = _Difference.between(
        saved.statements[old.first : old.end], sketch.statements[new.first : new.end]
    )
    if doubt := _joint_edit(behind.edited, inside.edited):
        raise refusal(outline.code, _CHANGED + doubt)
    return mine[0], False


def _set_up(sketch: Sketch, cleanup: Cleanup) -> list[Statement]:
    """The statements whose work the cleanup may be undoing."""
    awaiting = {site.statement for site in sketch.sites}
    return [each for at, each in enumerate(sketch.statements[: cleanup.first]) if at not in awaiting]


def _digests(sketch: Sketch, cleanup: Cleanup) -> tuple[str, ...]:
    return tuple([each.digest for each in sketch.statements[cleanup.first : cleanup.end]])


def _gists(sketch: Sketch, cleanup: Cleanup) -> set[str]:
    return {each.gist for each in sketch.statements[cleanup.first : cleanup.end]}
