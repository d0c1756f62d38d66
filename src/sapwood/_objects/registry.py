"""Chooses the kind for an object that is saved, and for a group that is loaded."""

import enum
import functools
import types
from collections.abc import Iterable
from typing import Any

from . import (
    adapters,
    arrays,
    cached_hashes,
    causes,
    containers,
    getters,
    iterators,
    itertools_kind,
    library,
    models,
    names,
    values,
)
from .errors import Unreadable, Unsavable, dotted_name, refusal, summary
from .kind import Extension, Kind, Needs, Parts
from .layout import Layout
from .reducing import ReducedLayout, reducer_of
from .vocabulary import FUNCTION_TYPES, Codec, Vocabulary, is_standard, name_in_file


class Form:
    """A kind, with the class, codec or extension that it is used for."""

    def __init__(self, kind: Kind, class_name: str | None = None, layout: Layout | None = None) -> None:
        self.kind = kind
        self.class_name = class_name
        self.layout = layout
        self.make = kind.make
        # Python bounds the recursion for a class that is written in Python.
        self.frees_recursively = kind.frees_recursively and (layout is None or is_standard(layout.cls))
        if kind.is_base:
            self.make = functools.partial(kind.make, layout.cls if layout else kind.types[0])

    @functools.cached_property
    def hash_cache(self) -> cached_hashes.CachedHashes | None:
        if self.layout is None or not cached_hashes.may_cache_hash(self.layout.cls):
            return None
        return cached_hashes.CachedHashes(self.kind, self.make, self.layout)


def _codec_form(cls: type, codec: Codec) -> Form:
    to_plain, from_plain = codec

    def split(obj: object) -> Parts:
        try:
            return (to_plain(obj),), ()
        except Exception as error:
            raise Unsavable("", f"the codec for {dotted_name(cls)} raised {summary(error)}") from error

    def make(plain: object) -> Any:
        try:
            return from_plain(plain)
        except Exception as error:
            raise Unreadable(f"the codec for {dotted_name(cls)} raised {summary(error)}") from error

    return Form(Kind("codec", (cls,), split, make, needs=Needs.COMPLETE), name_in_file(cls))


def _bare_forms(kinds: Iterable[Kind]) -> dict[str, Form]:
    """A base whose instances have a `__dict__` has none: it is saved with its class, as a subclass is."""
    return {
        kind.name: Form(kind)
        for kind in kinds
        if not kind.is_base or (kind.types and not kind.types[0].__dictoffset__)
    }


def _by_type(forms: Iterable[Form]) -> dict[type, Form]:
    return {cls: form for form in forms for cls in form.kind.types}


def _bases(kinds: Iterable[Kind]) -> dict[type, Kind]:
    return {kind.types[0]: kind for kind in kinds if kind.is_base and kind.types}


# Each `pack` makes a registry, so what all have in common is worked out once.
_FIXED = {
    kind.name: kind
    for module in (containers, values, iterators, adapters, itertools_kind, arrays, library, cached_hashes)
    for kind in module.KINDS
}
_FIXED_BASES = _bases(_FIXED.values())
_FIXED_FORMS = _bare_forms(_FIXED.values())
_FIXED_TYPES = _by_type(_FIXED_FORMS.values())


class _Lasting:
    """What all registries of one vocabulary have in common."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        kinds = [*names.kinds(vocabulary), *getters.kinds(vocabulary), library.module_kind(vocabulary)]
        forms = _bare_forms(kinds)
        self.kinds = _FIXED | {kind.name: kind for kind in kinds}
        self.bases = _FIXED_BASES | _bases(kinds)
        self.forms = _FIXED_FORMS | forms
        self.types = _FIXED_TYPES | _by_type(forms.values())
        self._layouts: dict[type, tuple[list[Any], Layout]] = {}

    def layout_of(self, cls: type, base: type) -> Layout:
        """It is worked out again once the class, or a base of it, has been given another attribute."""
        # Ids will do, and keep nothing of a game's alive.
        attributes = [[*vars(each), *map(id, vars(each).values())] for each in cls.__mro__[:-1]]
        before, layout = self._layouts.get(cls, (None, None))
        if layout is None or before != attributes:
            self._layouts[cls] = attributes, (layout := Layout(cls, base))
        return layout


class Registry:
    def __init__(self, vocabulary: Vocabulary, extensions: Iterable[Extension]) -> None:
        self._vocabulary = vocabulary
        self.lost_fields: dict[str, None] = {}
        if _Lasting not in vocabulary.worked_out:
            vocabulary.worked_out[_Lasting] = _Lasting(vocabulary)
        lasting: _Lasting = vocabulary.worked_out[_Lasting]
        self._lasting = lasting
        kinds = [
            iterators.set_loop_kind(),
            causes.lost_error_kind(self.lost_fields.setdefault),
            containers.named_tuple_kind(self.report_lost),
        ]
        self._kinds = lasting.kinds | {kind.name: kind for kind in kinds}
        self._bases = lasting.bases | _bases(kinds)
        self._own = _bare_forms(kinds)
        self._bare = lasting.forms | self._own
        self._codecs = {cls: _codec_form(cls, codec) for cls, codec in vocabulary.codecs.items()}
        self._extensions = {each.name: each for each in extensions}
        self._extension_forms: dict[str, Form] = {}  # most are never needed

    @functools.cached_property
    def by_type(self) -> dict[type, Form]:
        """The forms that are known so far for the types that decide them."""
        forms = self._lasting.types | _by_type(self._own.values()) | self._codecs
        for cls in forms.keys() & self._extended:
            del forms[cls]
        return forms

    @functools.cached_property
    def _extended(self) -> dict[type, str]:
        return {cls: name for name, each in self._extensions.items() for cls in each.types}

    def _extension_form(self, name: str) -> Form:
        if name not in self._extension_forms:
            each = self._extensions[name]
            self._extension_forms[name] = Form(
                Kind("extension", each.types, each.split, each.make, each.fill), name
            )
        return self._extension_forms[name]

    def report_lost(self, cls: type, field: str) -> None:
        self.lost_fields[f"{dotted_name(cls)}.{field}"] = None

    def form_of(self, obj: Any) -> Form:
        """For an object whose type is not in `by_type`."""
        cls = type(obj)
        if cls in self._extended and cls is not types.FunctionType:
            form = self.by_type[cls] = self._extension_form(self._extended[cls])
            return form
        if (kind := library.kind_of(obj)) is not None:
            return self._bare[kind.name]
        if cls is types.BuiltinFunctionType and not isinstance(obj.__self__, types.ModuleType | None):
            return self._bare["method"]
        if cls is types.FunctionType and cls in self._extended:
            try:
                self._vocabulary.name_of(obj)
            except Unsavable:
                return self._extension_form(self._extended[cls])
        if issubclass(cls, (type, *FUNCTION_TYPES)):
            return self._bare["name"]
        if (kind := arrays.kind_of(obj)) is not None:
            return self._bare[kind.name]
        if issubclass(cls, enum.Enum):
            if not library.library_name(cls):
                self._vocabulary.name_of(cls)
            form = self._bare["enum"]
        else:
            kind, layout = self._reduced(cls) or self._inspect(cls)
            if obstacle := layout.obstacle():
                raise refusal(cls, obstacle)
            form = Form(kind, models.class_name(cls, self._vocabulary), layout)
        self.by_type[cls] = form
        return form

    def can_save(self, obj: object) -> bool:
        """Whether it has a form. What it holds may still be unsavable."""
        try:
            return bool(self.by_type.get(type(obj)) or self.form_of(obj))
        except Unsavable:
            return False

    def stop_reducing(self, cls: type) -> bool:
        """Saves a class by its fields from now on, in spite of its `__reduce__`. False if that cannot be."""
        kind, layout = self._inspect(cls)
        if layout.obstacle() or layout.setstate:
            return False
        self.by_type[cls] = Form(kind, models.class_name(cls, self._vocabulary), layout)
        return True

    def form_named(self, kind_name: str, class_name: str | None) -> Form:
        if class_name is None and kind_name in self._bare:
            return self._bare[kind_name]
        if kind_name == "extension" and class_name in self._extensions:
            return self._extension_form(class_name)
        if class_name is None or not (kind_name in self._kinds or kind_name in ("codec", "reduced")):
            raise Unreadable(f"the save holds an unknown kind of object, {class_name or kind_name!r}")
        dotted = class_name.replace(":", ".")
        if kind_name == "codec":
            for cls, form in self._codecs.items():
                if form.class_name == class_name or cls is self._vocabulary.renamed.get(dotted):
                    return form
            raise Unreadable(f"the save needs a codec for {dotted!r}: give one in codecs=")
        cls = models.find_class(class_name, self._vocabulary)
        if not isinstance(cls, type) or issubclass(cls, enum.Enum):
            raise Unreadable(f"the save has instances of {dotted!r}, which is no longer an ordinary class")
        if (found := self._reduced(cls) if kind_name == "reduced" else self._inspect(cls)) is None:
            raise Unreadable(f"{dotted_name(cls)} was saved by a __reduce__ that it no longer has: keep that")
        kind, layout = found
        if obstacle := layout.obstacle():
            raise Unreadable(f"{dotted_name(cls)} cannot be restored, as {obstacle}")
        if kind.name != kind_name:
            raise Unreadable(
                f"{dotted_name(cls)} was saved as {kind_name!r}, but is now a kind of {kind.name!r}"
            )
        return Form(kind, class_name, layout)

    def _reduced(self, cls: type) -> tuple[Kind, Layout] | None:
        if (reducer := reducer_of(cls, self._vocabulary)) is None:
            return None
        layout = ReducedLayout(cls, self._vocabulary, reducer)
        return layout.kind, layout

    def _inspect(self, cls: type) -> tuple[Kind, Layout]:
        if models.is_model(cls):
            return self._kinds["object"], models.ModelLayout(cls)
        base = next(each for each in cls.__mro__ if each in self._bases)
        is_named_tuple = base is tuple and hasattr(cls, "_field_defaults")
        kind = self._kinds["namedtuple"] if is_named_tuple else self._bases[base]
        return kind, self._lasting.layout_of(cls, base)
