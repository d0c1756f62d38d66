"""Runs a snippet of XML on game time, and logs what its leaves do."""

from pathlib import Path
from typing import Any

import attrs
import pytest

from sapwood import Agent, Scheduler, now, sleep
from sapwood.xml import Registry, Report, TreeFileError, blackboard, check, loads


def document(body: str, rest: str = "", *, version: int = 4) -> str:
    marked = ' BTCPP_format="4"' if version == 4 else ""
    main = f'<BehaviorTree ID="Main">{body}</BehaviorTree>'
    return f'<root{marked} main_tree_to_execute="Main">{main}{rest}</root>'


def tree(tree_id: str, body: str) -> str:
    return f'<BehaviorTree ID="{tree_id}">{body}</BehaviorTree>'


def write(folder: Path, content: str | bytes, name: str = "tree.xml") -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def report_on(folder: Path, content: str | bytes, registry: Registry | None = None) -> Report:
    return check(write(folder, content), registry)


def refusal(text: str | bytes, registry: Registry | None = None, **options: Any) -> str:
    with pytest.raises(TreeFileError) as caught:
        loads(text, registry, **options)
    return str(caught.value)


@attrs.define
class Subject:
    events: list[str] = attrs.Factory(list)
    flags: set[str] = attrs.Factory(set)

    def log(self, event: str) -> None:
        self.events.append(f"{event}@{round(now(), 3):g}")


def standard_registry() -> Registry:
    registry = Registry()

    @registry.action(name="Do")
    async def do(subject: Subject, id: str, takes: float = 0, gives: str = "S") -> bool:
        """`gives` has a letter for each run, and the last one repeats."""
        runs = sum(event.startswith(f"{id}@") for event in subject.events)
        subject.log(id)
        if takes > 0:
            try:
                await sleep(takes)
            except BaseException:
                subject.log(f"halt {id}")
                raise
        return gives[: runs + 1].endswith("S")

    @registry.condition(name="Flag")
    def flag(subject: Subject, id: str) -> bool:
        return id in subject.flags

    return registry


class Run:
    """One agent in a world whose frames last 0.1 seconds."""

    def __init__(
        self, body: str, rest: str = "", *, version: int = 4, registry: Registry | None = None, **entries: Any
    ) -> None:
        self.world = Scheduler(frame=0.1)
        self.subject = Subject()
        self.tree = loads(document(body, rest, version=version), registry or standard_registry())
        self.agent: Agent[Subject] = self.world.spawn(self.tree, self.subject)
        self.board = blackboard(self.agent)
        self.board.update(entries)

    def step(self, seconds: float = 60) -> "Run":
        self.world.step(seconds)
        return self

    @property
    def status(self) -> str:
        return "RUNNING" if self.agent.status is None else self.agent.status.name

    @property
    def story(self) -> str:
        """The status, then the events."""
        return " ".join([self.status, *self.subject.events])


def story(body: str, rest: str = "", *, seconds: float = 60, **options: Any) -> str:
    run = Run(body, rest, **options).step(seconds)
    told = run.story
    run.world.close()
    return told


def board(body: str, rest: str = "", **options: Any) -> dict[str, Any]:
    run = Run(body, rest, **options).step()
    assert run.status == "SUCCESS"
    return dict(run.board)
