"""A file and everything that it includes, gathered into one namespace of trees."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import attrs

from .._model.errors import Findings, Place, TreeFileError, quote
from .._model.limits import MAX_BYTES, MAX_FILES, MAX_INCLUDE_DEPTH, MAX_NODES
from .parse import Element, parse

StrPath = str | os.PathLike[str]

KINDS = ("Action", "Condition", "Control", "Decorator")
SECTIONS = ("BehaviorTree", "include", "TreeNodesModel")
_PORT_ATTRIBUTES = ("name", "type", "default", "description")
_ATTRIBUTES = {
    "root": ("BTCPP_format", "main_tree_to_execute", "project_name"),
    "BehaviorTree": ("ID",),
    "include": ("path", "ros_pkg"),
    "TreeNodesModel": (),
}
_FOR_EDITORS = re.compile(r"_description|_collapsed|_uid|_full[pP]ath|xmlns|(xmlns|xsi|xml):.*")


@attrs.frozen(eq=False)
class Definition:
    """One <BehaviorTree>."""

    id: str
    element: Element
    root: Element  # of its file


@attrs.frozen
class Model:
    """What a <TreeNodesModel> says of one node type or subtree."""

    kind: str
    ports: dict[str, Element]


@attrs.define
class Project:
    file: str
    findings: Findings = attrs.Factory(Findings)
    definitions: list[Definition] = attrs.Factory(list)
    own: list[Definition] = attrs.Factory(list)  # those written in `file` itself
    trees: dict[str, Definition] = attrs.Factory(dict)  # the last definition of each ID
    models: dict[str, Model] = attrs.Factory(dict)
    root: Element | None = None
    contents: dict[Path, bytes | None] = attrs.Factory(dict)  # None for a file that could not be read

    @property
    def named_main(self) -> str | None:
        return (self.root.attributes.get("main_tree_to_execute") if self.root else None) or None

    @property
    def main(self) -> str | None:
        candidates = {definition.id for definition in self.own} or set(self.trees)
        return self.named_main or (candidates.pop() if len(candidates) == 1 else None)


def read_project(path: StrPath, include: Iterable[StrPath] = ()) -> Project:
    reader = _Reader(os.fspath(path), include)
    reader.read_file(Path(path), Place(os.fspath(path)), main=True)
    return reader.project


def read_text(text: str | bytes, include: Iterable[StrPath] = ()) -> Project:
    reader = _Reader("<string>", include)
    reader.read_source(text, "<string>", Path(), main=True)
    return reader.project


def as_paths(paths: Iterable[StrPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def read_bytes(path: Path) -> bytes:
    """The file's content, or just enough of it to show that it is too large."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def type_name(element: Element) -> str:
    return element.attributes.get("ID", "") if element.tag in KINDS else element.tag


def note_ignored(findings: Findings, element: Element, attribute: str, known: Collection[str]) -> None:
    if not _FOR_EDITORS.fullmatch(attribute):
        fix = findings.hint(attribute, known, 0.8) or "; remove it, unless another program reads it"
        findings.note(element.place, f"{quote(attribute)} is ignored on <{element.tag}>{fix}")


class _Reader:
    def __init__(self, file: str, include: Iterable[StrPath]) -> None:
        self.project = Project(file)
        self._findings = self.project.findings
        self._chain: dict[str, str] = {}  # the files being read, outermost first: real path to shown name
        self._seen: set[str] = set()
        self._bytes = self._nodes = self._unnamed = 0
        for extra in as_paths(include):
            self.read_file(extra, Place(str(extra)))

    def read_file(self, path: Path, asked_at: Place, *, main: bool = False) -> None:
        name = self.project.file if main else str(path)
        real = os.path.realpath(path)
        if real in self._chain:
            cycle = [*list(self._chain.values())[list(self._chain).index(real) :], name]
            self._findings.problem(asked_at, f"include cycle: {' -> '.join(cycle)}; remove one <include>")
        elif len(self._seen) >= MAX_FILES:
            self._findings.problem(asked_at, f"more than {MAX_FILES:,} included files, the limit")
        elif len(self._chain) > MAX_INCLUDE_DEPTH:
            self._findings.problem(asked_at, f"includes nest more than {MAX_INCLUDE_DEPTH} deep, the limit")
        elif (main or real not in self._seen) and (data := self._fetch(path, asked_at, main)) is not None:
            self._seen.add(real)
            self._chain[real] = name
            self.read_source(data, name, path.parent, main=main)
            del self._chain[real]

    def _fetch(self, path: Path, asked_at: Place, main: bool) -> bytes | None:
        if self._bytes > MAX_BYTES or self._nodes > MAX_NODES:
            return None  # already reported
        data = None
        try:
            if main or path.is_file() or not path.exists():  # an included pipe would block for ever
                data = read_bytes(path)
            else:
                self._findings.problem(asked_at, f"cannot include {str(path)!r}: it is not a file")
        except OSError as error:
            hint = self._findings.hint(path.name, _neighbours(path))
            what = "the file" if main else f"the included file {str(path)!r}"
            self._findings.problem(asked_at, f"cannot read {what}: {error.strerror}{hint}")
        self.project.contents[path.absolute()] = data
        return data

    def read_source(self, source: str | bytes, name: str, folder: Path, *, main: bool) -> None:
        try:
            root = self._parse(source, name)
        except TreeFileError as error:
            self._findings.problems += error.problems
            return
        if main:
            self.project.root = root
        for section in (root, *root.children):
            self._note_others(section, _ATTRIBUTES.get(section.tag, section.attributes.keys()))
            if section.tag == "include":
                self._include(section, folder)
        for section in root.children:
            if section.tag == "BehaviorTree":
                self._define(section, root, main)
            elif section.tag == "TreeNodesModel":
                self._read_model(section)
            elif section.tag != "include":
                hint = self._findings.hint(section.tag, SECTIONS)
                self._findings.note(section.place, f"<{section.tag}> is ignored under <root>{hint}")
        if main and not self.project.trees and not any(part.tag in SECTIONS for part in root.children):
            self._findings.problem(root.place, 'the file holds no tree; add <BehaviorTree ID="Main">')

    def _note_others(self, element: Element, known: Collection[str]) -> None:
        for attribute in element.attributes:
            if attribute not in known:
                note_ignored(self._findings, element, attribute, known)

    def _parse(self, source: str | bytes, name: str) -> Element:
        self._bytes += len(source)
        if self._bytes > MAX_BYTES:
            raise Place(name).refusal(f"too large: the limit is {MAX_BYTES >> 20} MiB, includes counted")
        root = parse(source, name)
        self._nodes += sum(1 for _ in root.descendants())
        if self._nodes > MAX_NODES:
            raise Place(name).refusal(f"more than {MAX_NODES:,} elements, includes counted, the limit")
        if root.tag != "root":
            raise root.place.refusal(
                f"the top element is <{root.tag}>; "
                'wrap trees in <root BTCPP_format="4"><BehaviorTree ID="Main">'
            )
        return root

    def _include(self, element: Element, folder: Path) -> None:
        written = element.attributes.get("path", "").strip()
        if not written:
            self._findings.problem(element.place, '<include> needs a path, as in <include path="more.xml"/>')
            return
        path = Path(written.replace("\\", "/"))  # as saved on Windows
        package = element.attributes.get("ros_pkg")
        if package and not path.is_absolute():
            share = _ros_share_folder(package)
            if share is None:
                self._findings.problem(
                    element.place,
                    f"cannot include {quote(written)}: "
                    f"ROS package {quote(package)} is not on AMENT_PREFIX_PATH",
                )
                return
            folder = share
        self.read_file(folder / path, element.place)

    def _define(self, element: Element, root: Element, main: bool) -> None:
        tree_id = element.attributes.get("ID")
        if not tree_id:
            tree_id = f"BehaviorTree_{self._unnamed}"
            self._unnamed += 1
            if any(other.tag == element.tag and other is not element for other in root.children):
                self._findings.problem(
                    element.place, "<BehaviorTree> needs an ID in a file with several trees"
                )
        definition = Definition(tree_id, element, root)
        self.project.definitions.append(definition)
        self.project.trees[tree_id] = definition
        if main:
            self.project.own.append(definition)

    def _read_model(self, section: Element) -> None:
        for entry in section.children:
            ports = {
                port.attributes["name"]: port
                for port in entry.children
                if port.tag.endswith("_port") and "name" in port.attributes
            }
            for port in ports.values():
                self._note_others(port, _PORT_ATTRIBUTES)
            if "ID" in entry.attributes:
                self.project.models[entry.attributes["ID"]] = Model(entry.tag, ports)


def _ros_share_folder(package: str) -> Path | None:
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    return next(filter(os.path.isdir, (Path(prefix, "share", package) for prefix in prefixes)), None)


def _neighbours(path: Path) -> list[str]:
    try:
        return [name for name in os.listdir(path.parent) if name.lower().endswith((".xml", ".btproj"))]
    except OSError:
        return []
