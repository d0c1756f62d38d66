"""The results as Markdown tables, which the terminal, the results folder and the docs all show."""

import re

from . import zone_model
from .overhead import FUNCTION_CALL
from .zones import ONE, TWO


def table(header, rows):
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, rule, *rows])


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value < 1 else f"{value:#.3g}"


def ratio(value, base):
    return f"{value / base:.2f} x" if base else ""


def by_size(crowds, cell):
    first = crowds[0]["engines"]
    names = sorted(first, key=lambda name: first[name]["times_floor"])
    rows = [
        [f"`{name}`", *[cell(c["engines"][name]) if name in c["engines"] else "" for c in crowds]]
        for name in names
    ]
    return table(["Agents", *[f"{crowd['agents']:,}" for crowd in crowds]], rows)


def cpu(crowds):
    return by_size(
        crowds,
        lambda row: f"{figure(row['times_floor'])} x ({figure(row['microseconds_per_agent_second'])} µs)",
    )


def memory(crowds):
    return by_size(
        crowds, lambda row: "" if row["bytes_per_agent"] is None else f"{row['bytes_per_agent']:,.0f}"
    )


def overhead(cases):
    call = cases[FUNCTION_CALL]["microseconds"]
    rows = [
        [name, figure(row["microseconds"]), figure(row["microseconds"] / call), f"{row['python_calls']:,.1f}"]
        for name, row in cases.items()
    ]
    return table(["One", "µs", "Times a function call", "Python calls"], rows)


def own_guard(guards):
    built_in = next(iter(guards.values()))
    rows = [
        [
            name,
            *(
                f"{ratio(own, base)} ({figure(own * 1e6)} µs)"
                for own, base in zip(times, built_in, strict=True)
            ),
        ]
        for name, times in guards.items()
    ]
    return table(["Guard", "An interrupt", "A pass with no interrupt"], rows)


def cpu_seconds(runs):
    return {name: run["cpu_seconds"] for name, run in runs.items()}


def duel(result):
    (ours, our_cpu), (theirs, their_cpu) = cpu_seconds(result["engines"]).items()
    row = [f"{result['agents']:,}", f"{our_cpu:.2f} s", f"{their_cpu:.2f} s", ratio(our_cpu, their_cpu)]
    return table(["Agents", ours, theirs, "Ratio"], [row])


def demo(result):
    times = [f"{result[key]:.2f} s" for key in ("cpu_seconds", "match_cpu_seconds")]
    each = f"{figure(result['cpu_seconds'] / result['wakeups'] * 1e6)} µs"
    row = [f"{result['agents']:,}", *times, f"{result['wakeups']:,}", each, f"`{result['checksum']}`"]
    return table(["Agents", "CPU", "The match alone", "Wake-ups", "CPU a wake-up", "Checksum"], [row])


def reactive_xml(result):
    times = cpu_seconds(result["trees"])
    base = next(iter(times.values()))
    rows = [[name, f"{time:.2f} s", ratio(time, base)] for name, time in times.items()]
    return table(["Tree", "CPU", "Times Python's"], rows)


def wide_parallel(result):
    (few, small), (many, large) = result["parallel"]
    return table(["Sleeps", "CPU", f"Times {few:,}"], [[f"{many:,}", f"{large:.3f} s", ratio(large, small)]])


def objects(counts):
    return table(["Engine", "Objects an agent"], [[name, f"{count:.1f}"] for name, count in counts.items()])


def irregular(result):
    rows = []
    for pace, runs in result["paces"].items():
        times = cpu_seconds(runs)
        for name, time in times.items():
            each = figure(time / result["agents"] / result["seconds"] * 1e6)
            ratios = [ratio(time, times[base]) for base in ("floor", "simpy_script")]
            rows.append([f"{pace}: `{name}`", each, *ratios])
    return table(
        [f"{result['agents']:,} monsters", "µs an agent-second", "Times the floor", "Times SimPy"], rows
    )


def io(result):
    each = {name: time / result["calls"] * 1e6 for name, time in cpu_seconds(result["engines"]).items()}
    rows = []
    for host in ("trio", "asyncio"):
        agents, tasks = each[f"{host} agents"], each[f"{host} tasks"]
        rows.append([host, f"{figure(agents)} µs", f"{figure(tasks)} µs", ratio(agents, tasks)])
    return table(["Host", "Agents", "Plain tasks", "Ratio"], rows)


def compiling(trees):
    def cells(tree):
        if "expected_bytes" in tree:
            return ["", "", "", "", f"not run: about {tree['expected_bytes'] / 1e9:.0f} GB", ""]
        times = [f"{tree[f'{key}_seconds']:.2f} s" for key in ("build", "first", "slowest", "last")]
        if tree["peak_bytes"] is None:
            return [*times, "", ""]
        return [*times, f"{tree['peak_bytes'] / 1e6:,.0f} MB", f"{tree['bytes_per_node']:,.0f}"]

    rows = [[f"{tree['nodes']:,}", *cells(tree)] for tree in trees]
    return table(["Nodes", "Build", "First pass", "Slowest", "Fourth", "Peak memory", "Bytes a node"], rows)


def saves(result):
    small, large = result["sizes"]
    rows = [
        [
            title,
            f"{small[key]:.2f} s",
            f"{small[f'pickle_{key}']:.2f} s",
            ratio(small[key], small[f"pickle_{key}"]),
            f"{large[key]:.1f} s",
            ratio(large[key], small[key]),
        ]
        for title, key in (("Save", "save"), ("Restore", "restore"))
    ]
    sizes = [f"{each['agents']:,} monsters" for each in (small, large)]
    return table(["CPU", sizes[0], "pickle", "Times pickle", sizes[1], f"Times {sizes[0]}"], rows)


def after_saves(result):
    small = result["sizes"][0]
    row = [
        f"{small['bytes'] / small['agents']:,.0f}",
        f"{result['standstill']:.2f} s",
        ratio(result["restored_cpu"], result["unsaved_cpu"]),
    ]
    return table(
        ["Bytes an agent", "A hosted world stands still", "CPU after a restore, to never saved"], [row]
    )


def beside_release(result, columns):
    """`columns` has a title for each key of the costs."""
    if not result["games"]:
        return f"Not measured, as there is no git history with the revision {result['release']}."
    rows = [
        [game, *(f"{ratio(now[key], then[key])} ({figure(now[key] * 1000)} ms)" for key in columns)]
        for game, sides in result["games"].items()
        for then, now in [(sides["then"], sides["now"])]
    ]
    return table([f"CPU, to that of {result['release']}", *columns.values()], rows)


def crowds_beside_release(result):
    crowd = f"{result['agents']:,} agents"
    columns = {"save": f"Save {crowd}", "restore": "Restore them", "pack": "`pack`", "unpack": "`unpack`"}
    return beside_release(result, columns)


def few_beside_release(result):
    columns = {"small_save": f"Save {result['few']} agents", "small_restore": "Restore them"}
    return beside_release(result, columns | {"catalog": "Make the Catalog"})


def zones(result):
    runs = result["engines"]
    rows = [
        [
            name,
            f"{run['wall_seconds']:.2f} s",
            ratio(runs[ONE]["wall_seconds"], run["wall_seconds"]),
            ratio(run["wall_seconds"], runs[TWO]["wall_seconds"]),
            " + ".join(f"{busy:.2f} s" for busy in run["worker_cpu_seconds"]),
            f"{run['program_cpu_seconds']:.2f} s",
            f"`{run['checksum']}`",
        ]
        for name, run in runs.items()
    ]
    title = f"{result['agents']:,} monsters, {result['seconds']} s"
    header = ["Wall time", "Speed-up", f"Time, to {TWO}", "CPU in zones", "CPU in the program", "Checksum"]
    return table([title, *header], rows)


def zone_costs(result):
    costs = result["costs"]
    rows = [
        [f"{work}: {engine}", *(figure(own[work][clock] * 1e6) for clock in ("wall", "zones", "program"))]
        for work in costs[TWO]
        for engine, own in costs.items()
    ]
    return table(["µs for one", "Wall time", "CPU in zones", "CPU in the program"], rows)


def hundred_machines(result):
    cases = [zone_model.predict(result, *case) for case in zone_model.CASES]
    cells = {
        "Agents that the workers could play": lambda case: f"{case['by_workers'] / 1e6:.2f} million",
        "Program's core: exchanges": lambda case: f"{case['exchanges']:.0%}",
        "Program's core: journeys and messages": lambda case: f"{case['errands']:.0%}",
        "**Agents carried**": lambda case: f"{case['agents'] / 1e6:.2f} million",
        "Limited by": lambda case: case["limit"],
        "Travellers through the program": lambda case: (
            f"{figure(case['travel_bytes_per_second'] / 1e6)} MB/s"
        ),
        "One checkpoint": lambda case: f"{figure(case['checkpoint_bytes'] / 1e9)} GB",
    }
    header = [
        f"{cores} core{'s' * (cores > 1)} each"
        + (f", {messages:g} messages an agent-second" if messages else "")
        for cores, messages in zone_model.CASES
    ]
    rows = [[title, *map(cell, cases)] for title, cell in cells.items()]
    return table([f"Model: {zone_model.MACHINES} machines", *header], rows)


def queues(result):
    rows = [
        [f"{size:,} {name}", figure(large / size * 1e6), ratio(large, small)]
        for name, (small, large, size) in result["queues"].items()
    ]
    return table(["Work", "µs each", "Times a tenth of them"], rows)


def jobs(result):
    rows = [
        [name, f"{fixed:.2f} s", f"{dynamic:.2f} s", ratio(dynamic, fixed)]
        for name, (fixed, dynamic) in result["jobs"].items()
    ]
    return table(["Subtree", "Fixed", "Dynamic", "Ratio"], rows)


def writes(result):
    [base] = result["writes"]["attrs"]
    rows = [[name, figure(time * 1e6), ratio(time, base)] for name, [time] in result["writes"].items()]
    return table(["A watched field of", "µs a write", "Times attrs"], rows)


def comparison(revision, parts):
    rows = [
        [title, unit, figure(then), figure(now), ratio(now, then)]
        for part in parts.values()
        for title, unit, then, now in part
    ]
    return table(["Work", "Unit", revision, "Now", "Ratio"], rows)


def observing(workloads):
    rows = []
    for name, run in workloads.items():
        counted, untraced, *others = run.values()
        rows.append([name, f"{counted:,}", f"{untraced:.2f} s", *(ratio(each, untraced) for each in others)])
    return table(["Crowd", "Results", "Untraced", "With `nodes=` and `kinds=`", "With every event"], rows)


def idle(result):
    row = [f"{result['agents']:,}", f"{result['seconds']} s", str(result["wakeups"])]
    return table(["Agents", "Time", "Wake-ups", "CPU"], [[*row, f"{result['cpu_milliseconds']:.1f} ms"]])


def real_time(result):
    delays = [f"{result[f'{key}_milliseconds']:.1f} ms" for key in ("worst_lag", "echo_median", "echo_p99")]
    row = [f"{result['agents']:,}", f"{result['share_of_a_core']:.0%}", *delays]
    return table(["Agents", "Share of a core", "Worst lag", "Echo, median", "Echo, p99"], [row])


SECTIONS = {  # marker in the docs: the part of the results, its title, and its table
    "machine": ("machine", "Machine", str),
    "skirmish": ("skirmish", "A skirmish like the demo's", duel),
    "demo": ("demo", "The demo", demo),
    "reactive": ("reactive", "The reactive workload", duel),
    "objects": ("objects", "The reactive workload: objects for the collector", objects),
    "reactive-xml": ("xml", "A reactive tree from XML", reactive_xml),
    "wide-parallel": ("xml", "A wide Parallel from XML", wide_parallel),
    "irregular": ("irregular", "Monsters out of step", irregular),
    "io": ("io", "Agents that all do I/O: CPU for one call", io),
    "saves": ("saves", "Saving the demo", saves),
    "after-saves": ("saves", "Saving the demo: size and after-effects", after_saves),
    "saves-release": ("saves-release", "Saves beside an earlier revision", crowds_beside_release),
    "small-saves": ("saves-release", "Small saves and catalogs beside that revision", few_beside_release),
    "zones": ("zones", "The demo in zones", zones),
    "zone-costs": ("zones", "Exchanges, journeys and messages", zone_costs),
    "zone-model": ("zones", "100 machines: a model, not a measurement", hundred_machines),
    "queues": ("colony", "Slots and mailboxes", queues),
    "jobs": ("colony", "A Dynamic subtree", jobs),
    "writes": ("colony", "Watched fields", writes),
    "cpu": ("crowds", "Monsters in lockstep: CPU against the floor (and for one agent-second)", cpu),
    "memory": ("crowds", "Monsters in lockstep: bytes an agent", memory),
    "overhead": ("overhead", "Overhead", overhead),
    "own-guard": ("guards", "A guard of your own", own_guard),
    "observing": ("observing", "Counting the results of one leaf", observing),
    "compiling": ("compiling", "Very large trees", compiling),
    "idle": ("idle", "Asleep under watched guards", idle),
    "handlers": ("handlers", "Request handlers", duel),
    "real-time": ("real-time", "In real time beside I/O", real_time),
}


def as_markdown(results):
    sections = [
        f"## {title}\n\n{show(results[part])}\n" for part, title, show in SECTIONS.values() if part in results
    ]
    return "\n".join(sections)


def fill_in(page, results):
    """Replace what stands between `<!-- cpu -->` and `<!-- end -->`, and so on."""

    def section(match):
        part, _, show = SECTIONS[match[1]]
        return f"<!-- {match[1]} -->\n{show(results[part])}\n<!-- end -->" if part in results else match[0]

    return re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", section, page, flags=re.DOTALL)
