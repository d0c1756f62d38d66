"""Users' functions and nodes, their ports, and the model that Groot2 reads."""

import enum
import types
from pathlib import Path
from typing import Annotated, Literal
from xml.etree import ElementTree

import attrs
import pytest

from sapwood import Action, Cooldown, Node, Race, Sequence, Status, Wait, sleep
from sapwood.xml import InOut, Input, Output, Registry, TreeRunError, loads

from .support import Run, board, document, refusal, report_on, standard_registry, story, tree
from .test_nodes import SKIP, SLOW, A, B, twice, wrap


class Gait(enum.Enum):
    WALK = 1
    RUN = 2


@attrs.frozen
class Point:
    x: float
    y: float = 0.0


def receiving(annotation):
    seen = []

    def take(subject, value: annotation):
        seen.append(value)

    registry = Registry()
    registry.action(take, name="Take")
    return registry, seen


@pytest.mark.parametrize(
    ("annotation", "text", "expected"),
    [
        (int, "-7", -7),
        (float, "1e3", 1000.0),
        (bool, "TRUE", True),
        (str, " a b ", " a b "),
        (str, "", ""),
        (int | None, "", None),
        (int | str, "3 apples", "3 apples"),
        (Gait, "RUN", Gait.RUN),
        (Gait, "1", Gait.WALK),
        (Literal["on", "off"], "on", "on"),
        (list[int], "1;2;3", [1, 2, 3]),
        (list[int], "json:[1, 2]", [1, 2]),
        (tuple[str, float], "a;2", ("a", 2.0)),
        (Point, "1;2", Point(1, 2)),
        (Point, 'json:{"x": 3}', Point(3)),
        (Path, "a/b", Path("a/b")),
        (Annotated[complex, complex], "1+2j", 1 + 2j),
    ],
)
@pytest.mark.parametrize("by_entry", [False, True])
def test_text_becomes_what_the_annotation_asks_for(annotation, text, expected, by_entry):
    registry, seen = receiving(annotation)
    story(f"<Take value='{'{entry}' if by_entry else text}'/>", registry=registry, entry=text)
    assert [(type(value), value) for value in seen] == [(type(expected), expected)]


@pytest.mark.parametrize(
    ("annotation", "text", "words"),
    [
        (Gait, "RUNN", "did you mean 'RUN'?"),
        (Point, "1;2;3", "expected x;y"),
        (list[int], "json:[", "port value="),
        (complex, "1", "give the port a converter"),
        (int, "", "needs the port 'value'"),
    ],
)
def test_a_bad_literal_is_refused_at_load(annotation, text, words):
    assert words in refusal(document(f'<Take value="{text}"/>'), receiving(annotation)[0])


def test_a_bad_or_unset_entry_names_the_port():
    registry, _ = receiving(int)
    with pytest.raises(TreeRunError, match=r"<string>:1: port 'value' of Take: .*expected a whole number"):
        story('<Take value="{n}"/>', registry=registry, n=1.5)
    with pytest.raises(TreeRunError, match="'n' is not set"):
        story('<Take value="{n}"/>', registry=registry)


def test_a_mutable_literal_is_fresh_for_each_run():
    registry, seen = receiving(list[int])
    story(twice('<Take value="1"/>'), registry=registry)
    assert seen == [[1], [1]] and seen[0] is not seen[1]


def test_handles_read_and_write_when_the_leaf_likes():
    registry = Registry()

    @registry.action(name="Follow")
    async def follow(subject, goal: Input[int], steps: InOut[int], last: Output[int], spare: Output[int]):
        await sleep(1)
        steps.set(steps.get() + 1)
        last.set(goal.get())
        spare.set(0)

    run = Run('<Follow goal="{g}" steps="{=}" last="{l}" spare=""/>', registry=registry, g=1, steps=0).step(
        0.5
    )
    run.board["g"] = 2
    assert dict(run.step().board) == {"g": 2, "steps": 1, "l": 2}


def test_defaults_keywords_and_open_ports():
    registry, seen = Registry(), []

    @registry.action
    def move(subject, from_: int = "{start}", speed=1.5, **others):
        seen.append((from_, speed, others))

    board(
        wrap("Sequence", "<move/>", '<move from="2" speed="3" note="{start}"/>'), registry=registry, start=7
    )
    assert seen == [(7, 1.5, {}), (2, 3.0, {"note": 7})]


def test_names_known_only_to_type_checkers_do_not_hide_a_port():
    def copy(subject, source: "numpy.NDArray[int] | None", target: "Output[numpy.ndarray]"):  # noqa: F821
        target.set(source)

    registry = Registry()
    registry.action(copy)
    assert board('<copy source="{a}" target="{b}"/>', registry=registry, a=[1]) == {"a": [1], "b": [1]}


def test_ports_that_disagree_on_an_entry_are_refused():
    registry, _ = receiving(Point)
    text = document(wrap("Sequence", '<Take value="{p}"/>', '<Sleep msec="{p}"/>'))
    assert "but Point on line 1" in refusal(text, registry)


@attrs.frozen
class Backwards(Node):
    """Runs its children from right to left."""

    children: tuple[Node, ...]
    rounds: int = 1

    async def run(self, ctx):
        for child in self.children[::-1] * self.rounds:
            await ctx.run(child)
        return Status.SUCCESS


@pytest.mark.parametrize("around", ["Sequence", "Parallel"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (wrap('Backwards rounds="2"', A, SKIP, B), "SUCCESS b@0 a@0 b@0 a@0"),
        (twice(wrap('Cooldown seconds="5"', A)), "SUCCESS a@0"),
        (twice(wrap('Cooldown seconds="{pause}"', A)), "SUCCESS a@0 a@0"),
        (
            wrap("Race", wrap("Sequence", SLOW, A), wrap("Sequence", "<Nap/>", B)),
            "SUCCESS slow@0 b@0.5 halt slow@0.5",
        ),
    ],
)
def test_python_nodes_can_be_used_by_name(around, body, expected):
    registry = standard_registry()
    for node in (Backwards, Cooldown, Race, Wait(0.5, name="Nap")):
        registry.node(node)
    assert story(wrap(around, body), registry=registry, pause=0) == expected


def test_a_node_that_rejects_its_ports_is_a_fault_of_the_file():
    registry = standard_registry()
    registry.node(Cooldown)
    registry.node(Backwards)
    assert "<string>:1: Cooldown: " in refusal(document(wrap('Cooldown seconds="-1"', A)), registry)
    assert "takes 1 child" in refusal(document(wrap('Cooldown seconds="1"', A, B)), registry)
    assert "read once" in refusal(document(wrap('Backwards rounds="{n}"', A)), registry)


def test_a_registered_tree_counts_towards_the_limit_on_depth():
    deep, registry = Wait(1), Registry()
    for _ in range(255):
        deep = Sequence(deep)
    registry.node(deep, name="Deep")
    assert "the limit is 256" in refusal(document(wrap("Inverter", "<Deep/>")), registry)


@pytest.mark.parametrize(
    ("register", "words"),
    [
        (lambda registry: registry.action(lambda subject: None), "pass name="),
        (lambda registry: registry.action(print, name="Sequence"), "built into the file format"),
        (lambda registry: registry.action(print, name="Do"), "already registered"),
        (lambda registry: registry.action("Go"), "give the name by keyword"),
        (lambda registry: registry.action(Action(print), name="Go"), r"register it with node\(\)"),
        (lambda registry: registry.action(lambda subject, name: None, name="Go"), "cannot be a port"),
    ],
)
def test_a_bad_registration_shows_the_fix(register, words):
    with pytest.raises((TypeError, ValueError), match=words):
        register(standard_registry())


def test_a_module_registers_what_it_defines():
    module = types.ModuleType("leaves")
    source = (
        "from os.path import join\ndef is_near(s) -> bool: return True\ndef _helper(s): ...\ndef go(s): ..."
    )
    exec(source, vars(module))
    model = ElementTree.fromstring(Registry.from_module(module).model())[0]
    kinds = {entry.get("ID"): entry.tag for entry in model}
    assert kinds == {"IsNear": "Condition", "is_near": "Condition", "Go": "Action", "go": "Action"}


def test_the_model_describes_each_type(tmp_path):
    registry = Registry()
    registry.node(Backwards)
    registry.node(Cooldown)

    @registry.action(name="Go")
    async def go(subject, to: Annotated[Point, "x <&> y"], took: Output[float], n: InOut[int], gait=Gait.RUN):
        """Walk there.

        Details."""

    model = ElementTree.fromstring(registry.model()).find("TreeNodesModel")
    assert [(entry.tag, entry.get("ID")) for entry in model] == [
        ("Control", "Backwards"),
        ("Decorator", "Cooldown"),
        ("Action", "Go"),
    ]
    assert [(port.tag, port.attrib, port.text) for port in model[2][:-1]] == [
        ("input_port", {"name": "to", "type": "Point"}, "x <&> y"),
        ("output_port", {"name": "took", "type": "double"}, None),
        ("inout_port", {"name": "n", "type": "int"}, None),
        ("input_port", {"name": "gait", "type": "Gait", "default": "RUN"}, None),
    ]
    assert model.find("Action/MetadataFields/Metadata").get("description") == "Walk there."
    assert report_on(tmp_path, registry.model()).problems == ()


def test_a_loaded_tree_is_drawn_with_the_names_of_its_file():
    body = wrap(
        'ReactiveFallback name="react"', '<Flag id="x"/>', '<SubTree ID="Sub" n="{m}" _skipIf="m == 1"/>'
    )
    text = document(body, tree("Sub", wrap('Repeat num_cycles="2"', '<Do name="work" id="a"/>')))
    assert str(loads(text, standard_registry())).splitlines() == [
        "ReactiveFallback react",
        "├── Condition Flag(id=x)",
        '└── With _skipIf="m == 1"',
        "    └── SubTree Sub(n={m})",
        "        └── Repeat(num_cycles=2)",
        "            └── Action work: Do(id=a)",
    ]
