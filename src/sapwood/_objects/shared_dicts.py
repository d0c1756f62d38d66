"""Keeps an instance attached to its `__dict__` where something else holds that too, as `vars()` allows."""

from collections import Counter, defaultdict
from collections.abc import Container
from itertools import repeat
from typing import Any

from .assembly import Assembly
from .errors import require
from .layout import dict_of


def find_shared(owners: list[Any], *held: Container[int]) -> list[tuple[Any, list[Any]]]:
    """The dicts whose ids are in `held`, or which several of `owners` have, each with its owners."""
    ids = list(map(id, map(object.__getattribute__, owners, repeat("__dict__"))))
    distinct = set(ids)
    shared = {key for each in held for key in filter(each.__contains__, distinct)}
    if len(distinct) < len(ids):
        shared.update(key for key, count in Counter(ids).items() if count > 1)
    found = defaultdict(list)
    for key, owner in zip(ids, owners, strict=True) if shared else ():
        if key in shared:
            found[key].append(owner)
    return [(dict_of(alike[0]), alike) for alike in found.values()]


def take_dicts_of_namespaces(assembly: Assembly) -> None:
    """A namespace cannot be given a dict, so its own takes the place of the saved one while that is empty."""
    for group in assembly.groups:
        for number, owners in group.dicts if group.kind == "namespace" else ():
            is_empty = number in assembly.unfilled and type(assembly.objects[number]) is dict
            if is_empty and number is not None and _is_instance(assembly, owners[0]):
                assembly.objects[number] = dict_of(assembly.objects[owners[0]])


def attach_dicts(assembly: Assembly) -> None:
    """Called last, when the instances have their fields as today's classes want them."""
    for group in assembly.groups:
        for number, owners in () if group.kind == "namespace" else group.dicts:
            if number in assembly.broken:
                continue
            shared = {} if number is None else assembly.objects[number]
            require(issubclass(type(shared), dict), "an object's attributes are not in a dict")
            for owner in filter(lambda owner: _is_instance(assembly, owner), owners):
                obj = assembly.objects[owner]
                if number is None or assembly.places[number][0].kind != "reference":
                    dict.update(shared, dict_of(obj))
                try:
                    object.__setattr__(obj, "__dict__", shared)
                except (AttributeError, TypeError):
                    require(False, "an object cannot be given its attributes")


def _is_instance(assembly: Assembly, number: int) -> bool:
    """Whether the table has made this object, of the class that it names, and that has a `__dict__`."""
    form = assembly.forms.get(assembly.places[number][0])
    if form is None or form.layout is None or number in assembly.broken:
        return False
    return type(assembly.objects[number]) is form.layout.cls and form.layout.has_dict
