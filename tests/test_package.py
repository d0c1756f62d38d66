"""What the package loads, how its parts depend on each other, and what a type checker sees."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import sapwood

PACKAGE = Path(sapwood.__file__).parent
LAYERS = [
    {"_runtime"},
    {"_hosts", "_nodes"},
    {"__init__"},
    {"xml", "observe", "testing"},
    {"inspector", "_demo", "_cli", "__main__"},
]
LAYER_OF = {part: number for number, layer in enumerate(LAYERS) for part in layer}


def test_importing_loads_only_trio_and_attrs():
    script = """if True:
        import sys, attrs, trio
        before = set(sys.modules)
        import sapwood
        print({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
        print("asyncio" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'sapwood'}\nFalse\n"


def imported_parts(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                top, part, *_ = f"{module}.{alias.name}".split(".")
                if top == "sapwood":
                    yield part if part in LAYER_OF else "__init__"


def test_imports_point_one_way():
    upwards = [
        (str(path.relative_to(PACKAGE)), part)
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path)
        if LAYER_OF[part] > LAYER_OF[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upwards == []


def test_all_public_names_are_listed():
    public = {name for name in vars(sapwood) if not name.startswith("_")} - set(LAYER_OF)
    assert public == set(sapwood.__all__)


TYPED = """\
from sapwood import *

class Monster: ...
class Orc(Monster): ...
class Door: ...

async def attack(monster: Monster) -> None: ...
def is_green(orc: Orc) -> bool: return True
def swing(door: Door) -> None: ...
def count(monster: Monster) -> int: return 1

tree: Node[Orc] = Repeater(
    Priority(Guard(Timeout(Action(attack), 2), when=is_green), Parallel(Condition(is_green), Wait(1)))
)
Scheduler().spawn(tree, Orc())
Scheduler().spawn(Wait(1))
Scheduler().spawn(tree, Door())  # wrong
Scheduler().spawn(tree)  # wrong
Agent(tree)  # wrong
mixed: Node[Orc] = Sequence(Action(attack), Action(swing))  # wrong
Action(count)  # wrong
"""


def test_a_type_checker_catches_a_wrong_or_forgotten_subject(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "typed.py"], cwd=tmp_path, capture_output=True, text=True
    )
    flagged = {int(line.split(":")[1]) for line in result.stdout.splitlines() if ": error:" in line}
    wrong = {number for number, line in enumerate(TYPED.splitlines(), 1) if line.endswith("# wrong")}
    assert flagged == wrong, result.stdout
