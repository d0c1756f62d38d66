"""Gives instances their saved fields, as their classes are today."""

import traceback
from collections.abc import Callable
from typing import Any

from .errors import Unreadable, dotted_name, summary
from .layout import CAUSES, LINKS, STATE, Layout
from .table import Group
from .vocabulary import Upgrade, is_standard


class FieldWriter:
    def __init__(
        self, upgrade: Upgrade | None, version: int, report_lost: Callable[[type, str], None]
    ) -> None:
        self._upgrade = upgrade
        self._version = version
        self.report_lost = report_lost

    def drop_lost(self, group: Group, layout: Layout) -> None:
        """What a lost field held may be gone too, which must not break the instances."""
        if layout.is_exception:
            group.optional.update(CAUSES)
        for name in () if layout.takes_any_field else list(group.fields):
            if name == STATE or layout.setter(name, name in group.declared) is not None:
                continue
            if self._upgrades(layout):
                group.optional.add(name)
            else:
                self.report_lost(layout.cls, name)
                del group.fields[name]

    def runs_code(self, group: Group, layout: Layout) -> bool:
        """Whether giving these instances their fields takes more than storing them."""
        has_links = layout.is_exception and not group.fields.keys().isdisjoint(LINKS)
        return has_links or self._upgrades(layout) or not layout.fits(group)

    def write(self, obj: object, fields: dict[str, Any], group: Group, layout: Layout) -> None:
        links = {name: fields.pop(name) for name in LINKS if name in fields} if layout.is_exception else {}
        layout.migrate(fields, group)
        if type(obj) is layout.cls:
            layout.clear_cached_hash(obj)
        if self._upgrade is not None and not is_standard(layout.cls):
            self._call_upgrade(self._upgrade, layout.cls, fields)
        layout.store(obj, fields, group, self.report_lost)
        for name, value in links.items() if isinstance(obj, BaseException) else ():
            vars(BaseException)[name].__set__(obj, value)
        self.report_missing(obj, group, layout)

    def report_missing(self, obj: object, group: Group, layout: Layout) -> None:
        """Reports what today's `__init__` sets and this object lacks, unless it did when it was saved."""
        if group.unset is not None and type(obj) is layout.cls:
            for name in layout.initial:
                if name not in group.fields and name not in group.unset and not layout.has_field(obj, name):
                    self.report_lost(layout.cls, name)

    def _upgrades(self, layout: Layout) -> bool:
        return self._upgrade is not None and not is_standard(layout.cls)

    def _call_upgrade(self, upgrade: Upgrade, cls: type, fields: dict[str, Any]) -> None:
        try:
            upgrade(cls, fields, self._version)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__, limit=2)[-1]
            raise Unreadable(
                f"upgrade= raised {summary(error)} for a {dotted_name(cls)} ({place.filename}:{place.lineno})"
            ) from error
