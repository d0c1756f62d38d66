import enum
import math
from xml.sax.saxutils import quoteattr

import pytest

from sapwood.xml import Registry, TreeRunError

from .support import Run, board, document, refusal


def after(code, **options):
    return board(f"<Script code={quoteattr(code)}/>", **options)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("7", 7),
        ("0x1F", 31),
        ("1.5e2", 150.0),
        ("true", True),
        ("'a b'", "a b"),
        ('"a"', "a"),
        ("5 - 2 - 1", 2.0),
        ("1 + 2 * 3", 7.0),
        ("(1 + 2) * 3", 9.0),
        ("7 / 2", 3.5),
        ("8 / 2 / 2", 2.0),
        ("-1 / 0", -math.inf),
        ("- -2", 2.0),
        ("~5", -6.0),
        ("!0 + 1", 2.0),
        ("6 & 3 | 8 ^ 1", 11.0),
        ("1 | 2 == 3", 1.0),
        ("1 || 0 && 0", 1.0),
        ("1 < 2 < 3", 1.0),
        ("3 > 2 > 2", 0.0),
        ("0.1 + 0.2 == 0.3", 1.0),
        ("'10' > 9", 1.0),
        ("'10' > '9'", 0.0),
        ("'true' == 1", 1.0),
        ("'a' + 'b'", "ab"),
        ("'n' .. 1", "n1"),
        ("'n' .. 1 + 'x'", "n1x"),
        ("'n' .. 0.5", "n0.500000"),
        ("0 ? missing : 1 ? 2 : 3", 2),
    ],
)
def test_expressions(expression, value):
    result = after(f"x := {expression}")["x"]
    assert (result, type(result)) == (value, type(value))


def test_assignments():
    code = "a := b := 2; a += 3; b *= 4; b -= 2; b /= 3;; s := 'x'; s += 'y'; r := 1.0; r = 2;"
    entries = after(code)
    assert entries == {"a": 5, "b": 2, "s": "xy", "r": 2.0}
    assert (type(entries["a"]), type(entries["r"])) == (int, float)


def test_logic_does_not_short_circuit():
    assert after("n := 0; 1 || (n += 1); 0 && (n += 1)") == {"n": 2}


def test_statements_on_separate_lines_need_no_semicolon():
    assert after("a := 1\n b := a") == {"a": 1, "b": 1}


def test_enum_constants():
    class Mood(enum.Enum):
        CALM = 1
        ANGRY = 2

    registry = Registry()
    registry.enum(Mood)
    entries = after(
        "was := mood == CALM; mood = ANGRY; named := 'ANGRY' == 2", registry=registry, mood=Mood.CALM
    )
    assert entries == {"mood": Mood.ANGRY, "was": 1, "named": 1}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("speed := 1; x := sped", "'sped' is not set; did you mean 'speed'?"),
        ("x = 1", ":= creates it"),
        ("x += 1", ":= creates it"),
        ("a := 1; a := 1.5", "holds a whole number"),
        ("a := 'x'; a := 1", "holds a string"),
        ("x := 'a' + 1", "join a string and a number with .."),
        ("x := '1' * 2", "expected a number"),
        ("x := 1.5 & 1", "expected a whole number"),
        ("x := 'a' < 1", "cannot compare"),
        ("x := ~(1 / 0)", "in script"),
        ("s := 'ab'" + "; s += s" * 30, "the limit"),
    ],
)
def test_a_fault_while_running_names_the_place(code, words):
    with pytest.raises(TreeRunError, match=r"^<string>:1: in script") as caught:
        after(code)
    assert words in str(caught.value)


def test_a_string_is_no_condition():
    with pytest.raises(TreeRunError, match="must give a number"):
        Run("<ScriptCondition code=\"'true'\"/>").step()


def test_a_script_can_come_from_an_entry():
    assert board('<Script code="{source}"/>', source="x := 4")["x"] == 4
    with pytest.raises(TreeRunError, match="unexpected"):
        board('<Script code="{source}"/>', source="x := )")
    with pytest.raises(TreeRunError, match="unexpected"):
        board('<Precondition if="{source}"><AlwaysSuccess/></Precondition>', source=")")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("__import__('os')", "cannot call functions"),
        ("a.b", "no member access"),
        ("a[0]", "no indexing"),
        ("x := .5", "digits on both sides"),
        ("7 % 2", "no remainder"),
        ("{a} == 1", "without braces"),
        ("x := 'open", "never closed"),
        ("1 = 2", "did you mean '=='?"),
        ("not a", "did you mean '!'?"),
        ("(1", "closing parenthesis"),
        ("true := 1", "cannot assign to true"),
        ("x := 99999999999999999999", "64 bits"),
        ("!" * 200 + "1", "100 levels"),
        ("1+" * 20_000 + "1", "20,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_what_the_grammar_refuses(code, words):
    assert words in refusal(document(f"<Script code={quoteattr(code)}/>"))


def test_long_and_deeply_bracketed_scripts_run():
    assert after("x := " + "1+" * 5000 + "1") == {"x": 5001}
    assert after("x := " + "(" * 5000 + "1" + ")" * 5000) == {"x": 1}
