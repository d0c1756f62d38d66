"""What a save holds of each wait of this package: a name for the step, and the values that outlive it.

These names are stored in users' files. When the code changes, they stay, and are mapped onto the new code.
"""

from collections.abc import Callable
from typing import Any

from .._agents.context import unwrap
from .._agents.records import CONSTANTS, Loader, Saver, expect, routine
from .._trees.position import running_node
from . import _controls, _decorators, _hooks, _reactive, _ticks
from ._base import run_child
from ._blackboard import Recording, memory_of
from ._clock import Clock
from ._operators import PLACEHOLDER
from ._results import RUNNING, SKIPPED
from ._values import UNSET

CONSTANTS.update(
    {"xml skipped": SKIPPED, "xml running": RUNNING, "xml unset": UNSET, "xml placeholder": PLACEHOLDER}
)

Variables = dict[str, Any]


def _declare(
    name: str,
    function: Any,
    steps: str,
    fields: str = "",
    then: Callable[[Variables, Loader, list[Any]], object] | None = None,
) -> None:
    """`steps` has a word for each await, and "-" for one that never waits. The field `of` is `self`.

    The node, its context and the blackboard are not stored. `then` puts back what the wait had set up.
    """
    names = {field: "self" if field == "of" else field for field in fields.split()}

    def record(variables: Variables, saver: Saver) -> Variables:
        return {field: variables[name] for field, name in names.items() if name in variables}

    def restore(saved: Variables, loader: Loader, held: list[Any]) -> Variables:
        ctx = loader.context()
        known = {"self": running_node(unwrap(ctx)[1]), "ctx": ctx, "memory": memory_of(ctx.agent)}
        variables = {name: value for name, value in known.items() if name in function.__code__.co_varnames}
        variables |= {names[field]: value for field, value in saved.items()}
        for each in held:
            if type(each) is Recording:
                loader.later(each.__enter__)
        if then is not None:
            then(variables, loader, held)
        return variables

    words = [step.strip("-") for step in steps.split()]
    routine(
        f"xml {name}", function, words, record=record, restore=restore, follows_edits=then is _rest_of_chain
    )


def _rest_of_chain(variables: Variables, loader: Loader, held: list[Any]) -> None:
    children = variables["self"].children
    place = next(place for place, child in enumerate(children) if child is variables["child"])
    held[0] = iter(children[place + 1 :])


def _of_hooks(variables: Variables, loader: Loader, held: list[Any]) -> None:
    variables["self"] = variables["self"].hooks


def _park(variables: Variables, loader: Loader, held: list[Any]) -> None:
    variables["park"] = loader.park(variables["self"].reason)


def _listen_for_writes(variables: Variables, loader: Loader, held: list[Any]) -> None:
    memory = variables["memory"]
    variables["listener"] = listener = variables["self"].on_write
    loader.later(lambda: setattr(memory, "listeners", (*memory.listeners, listener)))


def _count_as_checking(variables: Variables, loader: Loader, held: list[Any]) -> None:
    for lane in expect(variables["lanes"], list):
        loader.later(lambda lane=lane: setattr(lane, "checking", lane.checking + 1))  # type: ignore[misc]


# Nodes
_declare("chain", _controls.Chain.run, "child yield", "child overall watch", _rest_of_chain)
_declare("chain with memory", _controls.SequenceWithMemory.run, "child yield", "state index skipped watch")
_declare("if", _controls.IfThenElse.run, "condition branch")
_declare("try", _controls.TryCatch.run, "child halted handler", "overall")
_declare("try halted", _controls.TryCatch.start_handler, "- handler cleanup", "group")
_declare("mapped", _decorators.Mapped.run, "child")
_declare("counted", _decorators.Counted.run, "child frame yield", "passes count watch")
_declare("keep running", _decorators.KeepRunningUntilFailure.run, "child pace", "watch")
_declare("delay", _decorators.Delay.run, "sleep turn yield child")
_declare("once", _decorators.RunOnce.run, "child", "state")
_declare("precondition", _decorators.Precondition.run, "child write")
_declare("loop", _decorators.Loop.run, "child pace empty", "items watch allowance")
_declare("when updated", _decorators.WhenUpdated.run, "write child")
_declare("with scripts", _hooks.Hooked.run, "child")
_declare("with while", _hooks.HookedWhile.run, "child")
_declare("scripts", _hooks.Hooks.around, "child", then=_of_hooks)
_declare("child", run_child, "child turn", "child status skipped")

# Nodes that tick their children
_declare("ticking", _reactive.Ticking.run, "ticks")
_declare("ticks", _reactive.Ticking.run_ticks, "- children halt cleanup", "ticker result")
_declare("reactive", _reactive.ReactiveChain.drive, "child halt tick", "ticker checks overall index")
_declare(
    "while do",
    _reactive.WhileDoElse.drive,
    "condition halt child tick",
    "ticker checks condition stands branch",
)
_declare("choosing", _reactive.Choosing.drive, "none halt child tick", "ticker choice")
_declare(
    "parallel",
    _reactive.Parallel.drive,
    "child tick",
    "ticker total ended successes skipped index counts needed allowed",
)
_declare(
    "parallel all",
    _reactive.ParallelAll.drive,
    "child tick",
    "ticker total ended failures skipped index count",
)
_declare("parallel child", _reactive.tick_or_skip, "child", "ticker names")
_declare("timeout", _reactive.Timeout.drive, "child tick", "ticker deadline")
_declare("while", _hooks.HookedWhile.drive, "halt child tick", "ticker")
_declare("check", _reactive.Checks.tick, "child tick", "of ticker index before names")
_declare("checked", _reactive.Checks.next_tick, "tick")

# Turns and ticks
_declare("tick child", _ticks.Ticker.tick, "instant turn", "of index child lane")
_declare("halt all", _ticks.Ticker.halt_all, "cleanup turn", "of index")
_declare("next tick", _ticks.Ticker.next_tick, "turn clock settle", "of clock")
_declare("give turn", _ticks.Lane.give_turn, "settle", "of")
_declare("wait for turn", _ticks.Lane.wait_for_turn, "turn")
_declare("halt", _ticks.Lane.halt, "cleanup")
_declare("wait list", _ticks.WaitList.wait, "open", "of", _park)
_declare("settle", _ticks.settle, "branches")
_declare("take turn", _ticks.take_turn, "turn")
_declare("yield turn", _ticks.yield_turn, "turn", "lane")
_declare("frame", _ticks.wait_for_frame, "turn frame", "lane")
_declare("write", _ticks.wait_for_write, "tick")
_declare("answer", _ticks.await_condition, "answer", "lanes", _count_as_checking)
_declare("clock", Clock.wait, "due", "of", _listen_for_writes)
_declare("due", Clock.wait_until_due, "alarm frame", "of")
