"""The fields of pydantic's models. They are saved side by side, so that they can change as a dataclass's."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .errors import Unreadable, Unsavable, dotted_name, expect
from .layout import Layout, Lose, dict_of, missing_field
from .table import Group
from .vocabulary import Vocabulary, class_attribute

_GIVEN, _EXTRA, _PRIVATE = "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__"


def is_model(cls: type) -> bool:
    """One with a `__getstate__` or `__setstate__` of its own is left to that."""
    main = sys.modules.get("pydantic.main")
    if main is None or main.BaseModel not in cls.__mro__:
        return False
    methods = [class_attribute(cls, name) for name in ("__getstate__", "__setstate__")]
    return all(method.__module__.startswith("pydantic.") for method in methods)


def class_name(cls: type, vocabulary: Vocabulary) -> str:
    """A generic model such as `Page[Orc]` is made when it is first used, so it is named by its parts."""
    generic = vars(cls).get("__pydantic_generic_metadata__")
    if generic and generic["origin"] and all(isinstance(each, type) for each in generic["args"]):
        with suppress(Unsavable):
            origin, *parameters = map(vocabulary.name_of, [generic["origin"], *generic["args"]])
            if not any("[" in name for name in parameters):
                return f"{origin}<{','.join(parameters)}>"
    return vocabulary.name_of(cls)


def find_class(name: str, vocabulary: Vocabulary) -> Any:
    origin_name, _, parameters = name.partition("<")
    origin = vocabulary.find(origin_name)
    if not parameters:
        return origin
    classes = tuple(map(vocabulary.find, parameters.removesuffix(">").split(",")))
    if all(isinstance(each, type) for each in (origin, *classes)) and "__pydantic_fields__" in dir(origin):
        with suppress(TypeError):
            return origin[classes]
    raise Unreadable(f"{dotted_name(origin)} no longer takes the parameters that it has in the save")


def _held(obj: object, name: str) -> Any:
    try:
        return object.__getattribute__(obj, name)
    except AttributeError:
        return None


def _hold(obj: object, name: str, value: object) -> None:
    """A RootModel has None for some of these in its class, and would put them among its fields."""
    if value is not None or class_attribute(type(obj), name) is not None:
        object.__setattr__(obj, name, value)


def _set_private(obj: object, name: str, value: object) -> None:
    if _held(obj, _PRIVATE) is None:
        _hold(obj, _PRIVATE, {})
    _held(obj, _PRIVATE)[name] = value


class ModelLayout(Layout):
    def __init__(self, cls: Any) -> None:
        super().__init__(cls, object)
        self._getstate = self.setstate = None
        self._public, self._private = cls.model_fields, cls.__private_attributes__
        self._allows_extra = cls.model_config.get("extra") == "allow"
        self.declared = (*self._public, *self._private)
        self.runs_code, self.takes_any_field = True, False

    def _records(self, instances: list[Any]) -> list[dict[str, Any]]:
        records = []
        for obj in instances:
            record = dict_of(obj) | (_held(obj, _PRIVATE) or {})
            record.pop(_PRIVATE, None)
            record[_GIVEN], record[_EXTRA] = _held(obj, _GIVEN), _held(obj, _EXTRA)
            records.append(record)
        return records

    def setter(self, name: str, was_declared: bool = False) -> Callable[[Any, Any], None] | None:
        if name == _GIVEN:
            return self._set_given
        if name in (_EXTRA, _PRIVATE):
            return lambda obj, value: _hold(obj, name, value)
        if name in self._private:
            return lambda obj, value: _set_private(obj, name, value)
        if was_declared and name not in self._public:
            return None
        return lambda obj, value: dict_of(obj).__setitem__(name, value)

    def _set_given(self, obj: object, names: object) -> None:
        """Every model has this field, so it is also where one without private values gets its None or {}."""
        _hold(obj, _GIVEN, names)
        if not self._private:
            _hold(obj, _PRIVATE, None)
        elif _held(obj, _PRIVATE) is None:
            _hold(obj, _PRIVATE, {})

    def fits(self, group: Group) -> bool:
        if not group.fields.keys() >= {_GIVEN, _EXTRA} or "__dict__" in group.fields:
            return False
        has_extra = len(group.fields[_EXTRA].numbers) == (len(group.numbers) if self._allows_extra else 0)
        is_in_order = [name for name in group.fields if name in self._public] == list(self._public)
        return has_extra and is_in_order and group.declared == set(self.declared)

    def has_field(self, obj: object, name: str) -> bool:
        return name in dict_of(obj) or name in (_held(obj, _PRIVATE) or ())

    def migrate(self, fields: dict[str, Any], group: Group) -> None:
        """Format 1 has what `__getstate__` gives, and does not say which of its names were declared."""
        if "__dict__" in fields:
            public = expect(fields.pop("__dict__"), dict).copy()
            private = fields.pop(_PRIVATE, None) or public.pop(_PRIVATE, None) or {}
            fields.update(public | private)
            group.declared.update(private, (n for n in public if n[:1] != "_" and not hasattr(self.cls, n)))

    def store(self, obj: object, fields: dict[str, Any], group: Group, lose: Lose) -> None:
        given, extra = fields.pop(_GIVEN, None), fields.pop(_EXTRA, None)
        given = set() if given is None else expect(given, set)
        extra = {} if extra is None else expect(extra, dict)
        for name in list(extra):
            if name in self._public and name not in fields:
                fields[name] = extra.pop(name)
            elif not self._allows_extra:
                lose(self.cls, name)
        given.intersection_update(self._public.keys() | extra if self._allows_extra else self._public)
        _hold(obj, _GIVEN, given)
        _hold(obj, _EXTRA, extra if self._allows_extra else None)
        _hold(obj, _PRIVATE, {} if self._private else None)
        for name in self.declared:  # in this order, which `model_dump` follows and a factory may rely on
            if name in fields:
                self.setter(name)(obj, fields.pop(name))  # type: ignore[misc]
            elif name not in group.declared or name in group.fields:
                self._set_default(obj, name, lose, is_format_1="__dict__" in group.fields)
        self._store_given(obj, fields, group, lose)

    def _set_default(self, obj: Any, name: str, lose: Lose, is_format_1: bool) -> None:
        undefined = sys.modules["pydantic_core"].PydanticUndefined
        if name in self._private:
            attribute = self._private[name]
            if attribute.default_factory is None:
                value = attribute.get_default()
            elif getattr(attribute, "default_factory_takes_validated_data", False):
                value = attribute.default_factory(dict_of(obj) | _held(obj, _PRIVATE))
            else:
                value = attribute.default_factory()
            if value is not undefined:
                _set_private(obj, name, value)
            elif not is_format_1:
                lose(self.cls, name)
        elif not (field := self._public[name]).is_required():
            value = field.get_default(call_default_factory=True, validated_data=dict(dict_of(obj)))
            if field.validate_default or obj.model_config.get("validate_default"):
                adapter = sys.modules["pydantic"].TypeAdapter(field.rebuild_annotation())
                value = adapter.validate_python(value)
            dict_of(obj)[name] = value
        elif is_format_1:  # such a file has always opened
            lose(self.cls, name)
        else:
            raise missing_field(self.cls, name)
