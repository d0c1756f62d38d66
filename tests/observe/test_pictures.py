import html
import itertools
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sapwood import Agent, Inverter, Node, Parallel, Position, Repeater, Selector, Sequence, Wait
from sapwood.observe import History, to_dot, to_mermaid, to_svg, to_text
from sapwood.testing import Stage, scripted
from tests.observe.support import AWKWARD, flee_or_patrol
from tests.sizes import examples

FORMATS = [to_text, to_mermaid, to_dot, to_svg]
SVG = "{http://www.w3.org/2000/svg}"
SHOWN = "Wait " + AWKWARD.replace("\x1b", "\\x1b").replace("\n", "\\n").replace("\u202e", "\\u202e")


@pytest.fixture
def busy():
    """An agent in its second pass, with its history."""
    both = Parallel(scripted("Walk", 2), scripted("Hum", 1))
    tree = Repeater(Sequence(Selector(scripted("Look", 0, False), both), scripted("Rest", 1)))
    with Stage() as stage:
        agent, history = stage.spawn(tree), History()
        agent.observe(history)
        stage.run(4.5)
        yield agent, history


def test_the_text_of_a_tree_is_what_print_gives():
    assert to_text(flee_or_patrol()) == str(flee_or_patrol()) == to_text(Agent(flee_or_patrol()))


def test_text_shows_what_runs_and_how_this_pass_went(busy):
    agent, history = busy
    assert to_text(agent, history=history).splitlines() == [
        "Repeater  ▶ running",
        "└── Sequence  ▶ running",
        "    ├── Selector  ▶ running",
        "    │   ├── Action Look  ✗ failure",
        "    │   └── Parallel  ▶ running",
        "    │       ├── Action Walk  ▶ waiting for a timer until 5 s",
        "    │       └── Action Hum  ✓ success",
        "    └── Action Rest",
    ]


@pytest.mark.parametrize("draw", FORMATS)
def test_every_format_has_live_status(draw, busy):
    agent, history = busy
    assert "▶" not in draw(agent.tree)
    assert "until 5 s" in draw(agent) and "✗" not in draw(agent)
    assert "✗" in draw(agent, history=history)


def test_an_agent_that_is_done_shows_its_ending():
    with Stage() as stage:
        failed, cancelled = stage.spawn(scripted("A", 0, False)), stage.spawn(Wait(9))
        stage.run(1)
    assert (to_text(failed), to_text(cancelled)) == ("Action A  ✗ failure", "Wait(9)  ↯ interrupt")


@pytest.mark.parametrize("draw", FORMATS)
def test_a_node_of_ones_own_needs_no_help(draw):
    @attrs.frozen
    class Twice(Node):
        child: Node
        gap: float

        async def run(self, ctx):
            return await ctx.run(self.child)

    assert all(text in draw(Twice(scripted("Hop"), 1.25)) for text in ("Twice", "1.25", "Hop"))


@pytest.mark.parametrize("draw", FORMATS)
def test_deep_and_wide_trees(draw):
    deep = Wait(1, name="bottom")
    for _ in range(250):
        deep = Inverter(deep)
    assert "bottom" in draw(deep)
    assert draw(Sequence(*[Wait(1, name="twin")] * 2000)).count("Wait twin") == 2000


@pytest.mark.parametrize("draw", FORMATS)
def test_bad_input(draw):
    with pytest.raises(TypeError, match="a tree or an agent"):
        draw(print)
    with pytest.raises(TypeError, match="with an agent"):
        draw(Wait(1), history=History())


def test_names_stay_text_in_a_terminal():
    assert to_text(Wait(1, name=AWKWARD)) == SHOWN


def test_names_stay_text_in_svg():
    document = ElementTree.fromstring(to_svg(Wait(1, name=AWKWARD)))
    assert {each.tag.removeprefix(SVG) for each in document.iter()} == {"svg", "g", "rect", "title", "text"}
    assert document.findtext(f".//{SVG}title") == SHOWN


def test_names_stay_text_in_mermaid():
    _, line = to_mermaid(Wait(1, name=AWKWARD)).split("\n")
    label = re.fullmatch(r'    n0\(\["((?:[\w (),.=]|#\d+;)*)"\]\)', line)[1]
    assert html.unescape(label.replace("#", "&#")) == SHOWN


def test_a_name_is_no_directive_of_mermaid():
    _, line = to_mermaid(Wait(1, name="face direction  TB")).split("\n")
    assert not re.search(r"direction\s+TB", line)
    assert "face direction  TB" in html.unescape(line.replace("#", "&#"))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_reads_the_shape_and_the_names():
    source = to_dot(Sequence(Wait(1, name=AWKWARD), Wait(2)))
    graph = json.loads(subprocess.check_output(["dot", "-Tjson"], input=source.encode()))
    texts = [op["text"] for node in graph["objects"] for op in node["_ldraw_"] if op["op"] == "T"]
    assert texts == ["Sequence", SHOWN, "Wait(2)"]
    assert [(edge["tail"], edge["head"]) for edge in graph["edges"]] == [(0, 1), (0, 2)]


def test_a_notebook_shows_svg_as_a_picture():
    picture = to_svg(Wait(1))
    assert picture._repr_svg_() == picture and picture.startswith("<svg")


names = st.integers(1, 40).map("x".__mul__)
shapes = st.recursive(
    st.builds(lambda name: Wait(1, name=name), names),
    lambda below: st.builds(
        lambda nodes, name: Sequence(*nodes, name=name), st.lists(below, max_size=4), names
    ),
    max_leaves=25,
)


@examples(60)
@given(shapes)
def test_boxes_lie_inside_the_picture_in_order_and_never_overlap(tree):
    document = ElementTree.fromstring(to_svg(tree))
    boxes = {}
    for position, group in zip(Position.of(tree), document.findall(f"{SVG}g/{SVG}g"), strict=True):
        x, y = map(int, re.findall(r"-?\d+", group.get("transform")))
        rect = group.find(f"{SVG}rect")
        boxes[position] = (x, y, x + int(rect.get("width")), y + int(rect.get("height")))
    for position, (left, top, right, bottom) in boxes.items():
        assert 0 <= left < right < int(document.get("width")) and 0 <= top < bottom < int(
            document.get("height")
        )
        assert all(boxes[a][1] < boxes[b][1] for a, b in itertools.pairwise(position.children))
    for a, b in itertools.combinations(boxes.values(), 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
