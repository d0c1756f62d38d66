"""The results as Markdown tables, which the terminal, the results folder and the docs all show."""

import re


def table(header, rows):
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, rule, *rows])


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value < 1 else f"{value:#.3g}"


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
    rows = [[name, figure(row["microseconds"]), figure(row["function_calls"])] for name, row in cases.items()]
    return table(["One", "µs", "Function calls"], rows)


def duel(result):
    (ours, our_cpu), (theirs, their_cpu) = result["cpu_seconds"].items()
    row = [f"{result['agents']:,}", f"{our_cpu:.2f} s", f"{their_cpu:.2f} s", f"{our_cpu / their_cpu:.2f} x"]
    return table(["Agents", ours, theirs, "Ratio"], [row])


def idle(result):
    row = [f"{result['agents']:,}", f"{result['seconds']} s", str(result["wakeups"])]
    return table(["Agents", "Time", "Wake-ups", "CPU"], [[*row, f"{result['cpu_milliseconds']:.1f} ms"]])


def real_time(result):
    delays = [f"{result[f'{key}_milliseconds']:.1f} ms" for key in ("worst_lag", "echo_median", "echo_p99")]
    row = [f"{result['agents']:,}", f"{result['share_of_a_core']:.0%}", *delays]
    return table(["Agents", "Share of a core", "Worst lag", "Echo, median", "Echo, p99"], [row])


SECTIONS = {  # marker in the docs: the part of the results, its title, and its table
    "machine": ("machine", "Machine", str),
    "cpu": ("crowds", "Monsters: CPU against the floor (and for one agent-second)", cpu),
    "memory": ("crowds", "Monsters: bytes an agent", memory),
    "overhead": ("overhead", "Overhead", overhead),
    "reactive": ("reactive", "The reactive workload", duel),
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
