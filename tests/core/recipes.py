"""Random trees, as nested tuples that each engine builds its own tree from. Times are whole seconds."""

import itertools

from hypothesis import strategies as st

import sapwood as sw
from sapwood.testing import scripted
from tests.hosts import is_a, is_b

seconds = st.integers(0, 3)
results = st.lists(st.booleans(), min_size=1, max_size=3)
plain_leaves = st.tuples(st.just("leaf"), seconds, results, st.just(0), st.none())
writes = st.tuples(st.sampled_from("ab"), st.booleans())
rich_leaves = st.one_of(
    st.tuples(st.just("leaf"), seconds, results, st.integers(0, 2), st.none() | writes),
    st.tuples(st.sampled_from(["condition", "until", "signal"]), st.sampled_from("ab")),
)


def node(kind, *arguments):
    return st.tuples(st.just(kind), *arguments)


def classic_nodes(child):
    children = st.lists(child, max_size=3)
    count = st.none() | st.integers(0, 3)
    threshold = st.none() | st.integers(1, 3)
    return st.one_of(
        node("Sequence", children),
        node("Selector", children),
        node("Parallel", st.lists(child, min_size=1, max_size=3), threshold, threshold),
        node("OneOf", st.lists(child, min_size=1, max_size=3), st.integers(0, 2)),
        node("Inverter", child),
        node("Repeater", child, count, st.booleans(), st.booleans()),
        node("Retry", child, count),
        node("Timeout", child, seconds),
    )


def reactive_nodes(child):
    children = st.lists(child, min_size=1, max_size=3)
    guard = node("Guard", child, st.sampled_from("ab"), st.sampled_from(["watch", "every", "frame"]))
    cooled = node("Guard", node("Cooldown", child, seconds), st.sampled_from("ab"), st.just("watch"))
    return st.one_of(
        guard,
        node("Priority", st.lists(guard | cooled | child, min_size=2, max_size=3)),
        node("Ensure", child, plain_leaves, st.none() | seconds),
        node("Uninterruptible", node("Timeout", child, seconds)),
        node("Cooldown", child, seconds),
        node("Service", child),
        node("Machine", child, child),
        st.tuples(st.sampled_from(["ForceSuccess", "ForceFailure"]), child),
        st.tuples(st.sampled_from(["Race", "ResumingSequence", "RandomSelector", "Probability"]), children),
    )


classic_trees = st.recursive(plain_leaves, classic_nodes, max_leaves=10).filter(lambda r: r[0] != "leaf")
all_trees = st.recursive(
    rich_leaves, lambda child: classic_nodes(child) | reactive_nodes(child), max_leaves=10
)


def capped(threshold, children):
    return threshold and min(threshold, len(children))


def build(recipe, prefix="L"):
    numbers = itertools.count()
    test = {"a": is_a, "b": is_b}

    def make(recipe):
        match recipe:
            case "leaf", time, results, cleanup, write:
                effect = write and (lambda npc: setattr(npc, *write))
                return scripted(f"{prefix}{next(numbers)}", time, results, cleanup=cleanup, effect=effect)
            case "condition", field:
                return sw.Condition(test[field])
            case "until", field:
                return sw.WaitUntil(test[field], watch=field)
            case "signal", field:
                return sw.WaitForSignal(field)
            case "Parallel", children, successes, failures:
                return sw.Parallel(
                    *map(make, children),
                    min_success=capped(successes, children),
                    min_failure=capped(failures, children),
                )
            case "OneOf", children, chosen:
                return sw.Probability(
                    *[(int(i == chosen % len(children)), make(c)) for i, c in enumerate(children)]
                )
            case "Probability", children:
                return sw.Probability(*enumerate(map(make, children), 1))
            case "Repeater", child, times, on_success, on_failure:
                return sw.Repeater(make(child), times, stop_on_success=on_success, stop_on_failure=on_failure)
            case "Guard", child, field, how:
                looks = {"watch": {"watch": field}, "every": {"every": 2}, "frame": {}}[how]
                return sw.Guard(make(child), when=test[field], **looks)
            case "Ensure", child, cleanup, grace:
                return sw.Ensure(make(child), make(cleanup), grace=grace)
            case "Service", child:
                return sw.Service(make(child), lambda npc: npc.notes.append(sw.now()), every=2, jitter=1)
            case "Machine", first, second:
                return sw.StateMachine(
                    sw.State(
                        "one", sw.Transition("two", on="a"), sw.Transition("end", after=5), tree=make(first)
                    ),
                    sw.State("two", sw.Transition("one", on=sw.Status.SUCCESS), tree=make(second)),
                    sw.State("end", result=sw.Status.SUCCESS),
                    sw.Transition("two", when=is_b, watch="b"),
                    field="state",
                )
            case kind, list(children):
                return getattr(sw, kind)(*map(make, children))
            case kind, child, *arguments:
                return getattr(sw, kind)(make(child), *arguments)

    return make(recipe)
