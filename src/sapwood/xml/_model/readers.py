"""Who waits for a write to which entry, so that a write costs nothing for those that it does not concern."""

from collections.abc import Callable, Mapping

import attrs


@attrs.define(eq=False)
class Reader:
    """`reads` has, for each entry, the number of the last write that the reader knows of."""

    on_write: Callable[["Reader"], None]
    reads: dict[str, int] = attrs.Factory(dict)


class Readers:
    """A listener of one agent's entries. It tells a reader only of the first write to each."""

    def __init__(self) -> None:
        self.all: dict[Reader, None] = {}
        self._by_name: dict[str, dict[Reader, None]] = {}

    def add(self, reader: Reader, reads: Mapping[str, int], stamps: Mapping[str, int]) -> None:
        self.all[reader] = None
        for name, since in reads.items():
            reader.reads[name] = min(since, reader.reads.get(name, since))
            if stamps.get(name, 0) > since:
                reader.on_write(reader)
            else:
                self._by_name.setdefault(name, {})[reader] = None

    def remove(self, reader: Reader) -> None:
        del self.all[reader]
        for name in reader.reads:
            self._by_name.get(name, {}).pop(reader, None)

    def waits_for(self, name: str) -> bool:
        return bool(self._by_name.get(name))

    def on_write(self, name: str) -> None:
        for reader in self._by_name.pop(name, ()):
            reader.on_write(reader)
