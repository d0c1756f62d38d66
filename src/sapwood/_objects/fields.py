"""Gives instances their saved fields, as their classes are today."""

import traceback
from collections.abc import Callable
from typing import Any

from .errors import Unreadable, dotted_name, summary
from .layout import STATE, Layout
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
        for name in () if layout.setstate else list(group.fields):
            if name == STATE or layout.setter(name, name in group.declared) is not None:
                continue
            if self._upgrades(layout):
                group.optional.add(name)
            else:
                self.report_lost(layout.cls, name)
                del group.fields[name]

    def runs_code(self, group: Group, layout: Layout) -> bool:
        """Whether giving these instances their fields takes more than storing them."""
        return bool(
            layout.setstate
            or STATE in group.fields
            or self._upgrades(layout)
            or any(name not in group.fields and name not in group.declared for name in layout.declared)
        )

    def write(self, obj: object, fields: dict[str, Any], group: Group, layout: Layout) -> None:
        layout.clear_cached_hash(obj)
        if self._upgrade is not None and not is_standard(layout.cls):
            self._call_upgrade(self._upgrade, layout.cls, fields)
        if not layout.setstate:
            self._store_fields(obj, fields, group, layout)
        elif (state := fields.get(STATE, fields)) is not None:
            layout.setstate(obj, state)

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

    def _store_fields(self, obj: object, fields: dict[str, Any], group: Group, layout: Layout) -> None:
        if fields.pop(STATE, None) is not None:
            raise Unreadable(
                f"{dotted_name(layout.cls)} was saved for a __setstate__ that it no longer has: "
                f"turn the field {STATE!r} into its fields in upgrade="
            )
        for name, value in fields.items():
            if (setter := layout.setter(name, name in group.declared)) is None:
                self.report_lost(layout.cls, name)
            else:
                setter(obj, value)
        for name in layout.declared:
            was_unset = name in group.declared and name not in group.fields
            if name not in fields and not was_unset:
                layout.set_default(obj, name)
