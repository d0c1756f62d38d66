"""Seeded random tree files, over leaves that any engine can play: see `Plot`."""

import functools
import random
from xml.sax.saxutils import escape

from sapwood import now, sleep
from sapwood.xml import Registry

from .support import document, tree

SEQUENTIAL = (
    *("Sequence", "Fallback", "AsyncSequence", "AsyncFallback", "SequenceWithMemory", "IfThenElse"),
    *("Inverter", "ForceSuccess", "ForceFailure", "Repeat", "RetryUntilSuccessful", "RunOnce"),
    *("Precondition", "SubTree"),
)
TICKING = ("ReactiveSequence", "ReactiveFallback", "Parallel", "ParallelAll", "WhileDoElse", "Switch2")
GUARDS = ("guard",)  # reactive nodes with conditions first
LOOPS = ("KeepRunningUntilFailure", "LoopInt")
COUNTS = (-1, 1, 2)
AFTER = ("_onSuccess", "_onFailure", "_post")
ENTRIES = ("a", "b", "count")


class Plot:
    """What the leaves do, and the log of it. A leaf is known by its type's name, such as `Slow2`."""

    ACTIONS = tuple(f"Act{number}" for number in range(6))
    SLOW = tuple(f"Slow{number}" for number in range(6))
    CONDITIONS = tuple(f"Is{number}" for number in range(4))

    def __init__(self, seed, *, timed=True):
        self._seed = seed
        self._timed = timed
        self._runs = {}
        self.log = []

    def start(self, leaf, frame):
        """Whether this run will succeed, and after how many frames."""
        self.log.append(f"{leaf}@{frame}" if self._timed else leaf)
        run = self._runs[leaf] = self._runs.get(leaf, 0) + 1
        dice = random.Random(f"{self._seed} {leaf} {run}")
        return dice.random() < 0.7, dice.randint(1, 3)

    def halt(self, leaf, frame):
        self.log.append(f"halt {leaf}@{frame}")

    def holds(self, leaf, frame):
        if not self._timed:
            return self.start(leaf, frame)[0]
        return random.Random(f"{self._seed} {leaf} {frame // 2}").random() < 0.65


async def slow(plot, _leaf):
    succeeds, frames = plot.start(_leaf, round(now()))
    end = round(now()) + frames
    try:
        await sleep(frames)
    except BaseException:
        if now() < end:
            plot.halt(_leaf, round(now()))
        raise
    return succeeds


def holds(plot, _leaf) -> bool:
    return plot.holds(_leaf, round(now()))


@functools.cache
def leaves():
    registry = Registry()
    for name in Plot.ACTIONS:
        registry.action(lambda plot, _leaf=name: plot.start(_leaf, round(now()))[0], name=name)
    for name in Plot.CONDITIONS:
        registry.condition(functools.partial(holds, _leaf=name), name=name)
    for name in Plot.SLOW:
        registry.action(functools.partial(slow, _leaf=name), name=name)
    return registry


def arithmetic(seed):
    """An expression, bracketed wherever versions of the engine disagree on how it groups."""
    dice = random.Random(seed)

    def term(depth):
        if depth == 0:
            return dice.choice(["n", "r", "0", "2", "7", "1.5", "0x10", "true", "false", "1e2"])
        forms = [
            *("{} + {} * {}", "{} * {} + {}", "{} - {}", "{} / 4", "-{}", "!{}", "{} ? {} : {}"),
            *("{} == {}", "{} != {}", "{} < {} <= {}", "{} >= {} + {}", "!{} && !{}", "!{} || {} > {}"),
            *("(n & 6) + {}", "(n | 8) * {}", "(n ^ 5) - {}", "('a' + 'b' == 'ab') + {}"),
        ]
        return "(" + dice.choice(forms).format(*(term(dice.randrange(depth)) for _ in range(3))) + ")"

    return escape(term(4))


class TreeMaker:
    """With `feedback`, scripts write the entries that other scripts test. Without, they only count."""

    def __init__(self, seed, kinds, *, feedback):
        self._dice = random.Random(seed)
        self._kinds = kinds
        self._feedback = feedback
        self._subtrees = []
        # The engine runs `_onHalted` on a node that started and was then skipped, so no file has both.
        self._skips = self._dice.random() < 0.6

    def file(self):
        start = f'<Script code="a := {self._dice.randint(0, 2)}; b := 1; count := 0"/>'
        # Several passes show what nodes remember from one run to the next.
        passes = f'<Repeat num_cycles="3"><ForceSuccess>{self._node(4)}</ForceSuccess></Repeat>'
        body = f"<Sequence>{start}{passes}</Sequence>"
        return document(body, "".join(self._subtrees))

    def _test(self):
        pick = self._dice.choice
        return pick(
            ["a == 1", "a != b", "b &gt; 1", "(a &lt; 2) &amp;&amp; (b &gt; 0)", "!a", "true", "false"]
        )

    def _write(self):
        feedback = ["a += 1", "b = a", "a = (b &gt; 1) ? 0 : 2", "b -= 1"] if self._feedback else []
        return self._dice.choice([*feedback, f"count += {self._dice.randint(1, 99)}"])

    def _hooks(self):
        tests = ["_failureIf", "_successIf"]
        if self._skips:
            tests += ["_skipIf"] if self._feedback else ["_skipIf", "_while"]
        hooks = {name: self._test() for name in tests if self._dice.random() < 0.04}
        hooks |= {name: self._write() for name in AFTER if self._dice.random() < 0.08}
        if not self._skips and self._dice.random() < 0.3:
            hooks["_onHalted"] = self._write()
        return "".join(f' {name}="{script}"' for name, script in hooks.items())

    def _leaf(self):
        scripts = [f'Script code="{self._write()}"', f'ScriptCondition code="{self._test()}"']
        leaves = [*Plot.ACTIONS, *Plot.SLOW, *Plot.CONDITIONS, *scripts, "AlwaysSuccess", "AlwaysFailure"]
        return self._dice.choice(leaves)

    def _condition(self):
        leaf = self._dice.choice([*Plot.CONDITIONS, *[f'ScriptCondition code="{self._test()}"'] * 4])
        return self._dice.choice([f"<{leaf}/>", f"<{leaf}/>", f"<Inverter><{leaf}/></Inverter>"])

    def _node(self, depth):
        dice = self._dice
        if depth == 0 or (depth < 4 and dice.random() < 0.25):
            return f"<{self._leaf()}{self._hooks()}/>"
        kind, count = dice.choice(self._kinds), dice.randint(2, 3)
        if kind == "SubTree":
            return self._subtree(depth)
        if kind == "guard":
            kind = dice.choice(["ReactiveSequence", "ReactiveFallback"])
            conditions = "".join(self._condition() for _ in range(count - 1))
            return f"<{kind}{self._hooks()}>{conditions}{self._node(depth - 1)}</{kind}>"
        instead = ["SUCCESS", "FAILURE", "SKIPPED"] if self._skips else ["SUCCESS", "FAILURE"]
        ports = {
            "Repeat": f'num_cycles="{dice.randint(0, 3)}"',
            "RetryUntilSuccessful": f'num_attempts="{dice.randint(0, 3)}"',
            "RunOnce": f'then_skip="{int(self._skips and dice.random() < 0.5)}"',
            "Precondition": f'if="{self._test()}" else="{dice.choice(instead)}"',
            "Parallel": f'success_count="{dice.choice(COUNTS)}" failure_count="{dice.choice(COUNTS)}"',
            "ParallelAll": f'max_failures="{dice.randint(1, 2)}"',
            "LoopInt": 'queue="2;0;1" value="{b}"',
            "Switch2": 'variable="{a}" case_1="1" case_2="2"',
        }.get(kind, "")
        if kind.startswith(("Inverter", "Force", "Repeat", "Retry", "RunOnce", "Precondition", *LOOPS)):
            count = 1
        children = [self._node(depth - 1) for _ in range(3 if kind == "Switch2" else count)]
        if kind in ("IfThenElse", "WhileDoElse"):  # a condition that is skipped is an error
            children[0] = f"<{self._leaf()}/>"
        if kind == "IfThenElse" and children[0].startswith("<Slow") and count == 2:
            children.append("<AlwaysFailure/>")  # or the engine would never reset a condition that failed
        return f"<{kind} {ports}{self._hooks()}>{''.join(children)}</{kind}>"

    def _subtree(self, depth):
        body, tree_id = self._node(depth - 1), f"Sub{len(self._subtrees)}"
        self._subtrees.append(tree(tree_id, body))
        ports = self._dice.choice(['_autoremap="true"', 'a="{b}" b="{a}" count="{=}"'])
        return f'<SubTree ID="{tree_id}" {ports}{self._hooks()}/>'
