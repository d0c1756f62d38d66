"""Finishes the objects that depend on the contents of others, each after what it reaches."""

from collections.abc import Callable, Iterable
from itertools import filterfalse

from .assembly import Assembly
from .errors import Unreadable
from .graph import components
from .kind import CONTAINERS, Needs

_MAX_PASSES = 16  # over a cycle whose keys cannot be hashed until other parts of it are done


class Order:
    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        self._hashed_in_cycles: list[int] = []

    def _is_part_of_holder(self, number: int) -> bool:
        """Whether code that gets this object's holder may well look inside it, as in a list or a key."""
        assembly = self._assembly
        group = assembly.places[number][0]
        if number in assembly.unmade or group.kind in CONTAINERS:
            return True
        hash_function: object = type(assembly.objects[number]).__hash__
        return group.kind != "extension" and hash_function not in (None, object.__hash__)

    def arguments_first(self, numbers: list[int]) -> list[int]:
        assembly = self._assembly
        among = set(numbers)

        def arguments(number: int) -> Iterable[int]:
            group, row = assembly.places[number]
            return filter(among.__contains__, group.arguments.links(row))

        return [number for component in components(numbers, arguments) for number in component]

    def finish_all(self) -> None:
        assembly = self._assembly

        def reads_deeply(number: int) -> bool:
            kind = assembly.forms[assembly.places[number][0]].kind
            return number in assembly.without_fields or kind.needs is Needs.COMPLETE or kind.keys is not None

        for component in components(filter(reads_deeply, assembly.pending()), assembly.links):
            if len(component) == 1:
                self._attempt(component)
            else:
                self._finish(component, set(component).__contains__)
        self._finish(assembly.pending(), lambda number: True)

        for number in self._hashed_in_cycles:
            assembly.check_keys(number)
        for number, error in assembly.hash_errors.items():
            if assembly.is_pending(number):
                assembly.broken[number] = error
        assembly.spread_breakage()
        if stuck := assembly.pending():
            error = Unreadable("the save has a cycle of objects of which none can be made before the others")
            assembly.broken.update(dict.fromkeys(stuck, error))
            assembly.spread_breakage()

    def _finish(self, numbers: list[int], is_inside: Callable[[int], bool]) -> None:
        """Cycles mostly run through instances that nobody looks inside. Without those there is an order."""
        assembly = self._assembly
        contents: dict[int, list[int]] = {}

        def contents_of(number: int) -> list[int]:
            links = filterfalse(assembly.broken.__contains__, assembly.links(number))
            contents[number] = [each for each in links if is_inside(each) and self._is_part_of_holder(each)]
            return contents[number]

        pending = list(filter(assembly.is_pending, numbers))
        parts = list(components(pending, contents_of))
        for _ in range(_MAX_PASSES):
            incomplete: set[int] = set()  # these hold something that is not made yet
            for part in parts:
                if incomplete and not all(incomplete.isdisjoint(contents[number]) for number in part):
                    incomplete.update(part)
                    continue
                self._attempt(part)
                if not assembly.unmade.isdisjoint(part):
                    incomplete.update(part)
            if not (pending := list(filter(assembly.is_pending, pending))):
                return

    def _attempt(self, part: list[int]) -> None:
        assembly = self._assembly
        if not (pending := list(filter(assembly.is_pending, part))):
            return
        if len(pending) > 1:
            pending = self.arguments_first(pending)
        keys_are_ready = len(part) == 1 or assembly.without_fields.isdisjoint(pending)
        for needs in (Needs.FILLED, Needs.COMPLETE):
            for number in pending:
                assembly.make(number, needs, read_fields=True)
            in_part = set() if keys_are_ready else {id(assembly.objects[number]) for number in part}
            for number in pending:
                assembly.fill(number, keys_are_ready or in_part.isdisjoint(map(id, assembly.keys_of(number))))
        if assembly.unmade.isdisjoint(part):
            for number in pending:
                assembly.set_fields(number)
            for number in pending:
                assembly.fill(number, read_fields=True)
        if len(part) > 1:
            self._hashed_in_cycles += [number for number in pending if not assembly.is_pending(number)]
