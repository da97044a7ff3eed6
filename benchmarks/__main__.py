"""The workloads W(R) and C(N) for goalgraph and its peers, side by side: `uv run python -m benchmarks`."""

import argparse
import compileall
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import shapes
from benchmarks.coding import Coding
from benchmarks.measure import CHECKOUT, PEERS, measure, run


def show_ratio(ours, best):
    return f"{ours / best:.2f}" if best else ""


def print_table(title, figures):
    names, peers = list(figures), [name for name in figures if name in PEERS]
    compared = "goalgraph" in figures and peers
    headings = [title, *names, *(["goalgraph ÷ best peer"] if compared else [])]
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in figures[names[0]]:
        cells = [f"{value:.3g}" if (value := figures[name][row]) < 1000 else f"{value:,.0f}" for name in names]
        ratio = [show_ratio(figures["goalgraph"][row], min(figures[name][row] for name in peers))] if compared else []
        print(f"| {' | '.join([row, *cells, *ratio])} |", flush=True)


def plot(billed, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6, 3.4), layout="constrained")
    for name, points in billed.items():
        axes.plot(list(points), list(points.values()), marker="o", label=name)
    axes.set(xlabel="turns", ylabel="billed, MB", title="Cost against turns (scripted server)", ylim=0, xlim=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130, metadata={"Software": None})


def medians(names, runs, measure_one):
    """The contestants take turns, so that a busy spell of the machine falls on all of them."""
    rounds = [{name: measure_one(name) for name in names} for _ in range(runs)]
    return {name: {row: median(it[name][row] for it in rounds) for row in rounds[0][name]} for name in names}


def compare_turns(options):
    names = options.only or ["goalgraph", *PEERS]
    billed = {name: {} for name in names}
    for turns in options.turns:
        figures = medians(names, options.runs, partial(measure, turns=turns))
        print_table(f"R={turns:,}", figures)
        for name in names:
            billed[name][turns] = figures[name]["billed, MB"]
    if options.plot:
        plot(billed, options.plot)


def measure_coding(name, tasks):
    return run(name, Coding(tasks))


def compare_tasks(options):
    names = options.only or ["goalgraph", "deepagents"]
    for count in options.tasks:
        goals = {f"seed {seed}": shapes.drawn(seed, count) for seed in options.seeds}
        goals |= {file.stem: [shapes.load(file)] * count for file in options.recordings}
        for source, tasks in goals.items():
            print_table(f"C({count}), {source}", medians(names, options.runs, partial(measure_coding, tasks=tasks)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    workload = parser.add_mutually_exclusive_group()
    workload.add_argument("--turns", type=int, nargs="+", default=[10, 100], metavar="R", help="run W(R), the default")
    workload.add_argument("--tasks", type=int, nargs="+", metavar="N", help="run C(N)")
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3], help="of C(N)'s drawn tasks")
    parser.add_argument(
        "--recordings",
        type=Path,
        nargs="*",
        default=sorted(shapes.RECORDINGS.glob("*.json")),
        help="of C(N)'s recorded tasks; by default, all in benchmarks/recordings",
    )
    parser.add_argument("--only", nargs="+", choices=["goalgraph", "invoke", "astream", *PEERS])
    parser.add_argument("--runs", type=int, default=1, help="take the median of this many")
    parser.add_argument("--plot", type=Path, help="save W(R)'s cost against turns here; needs matplotlib")
    options = parser.parse_args()
    if options.tasks and (options.plot or "openhands" in (options.only or [])):
        parser.error("--plot and openhands are for W(R) only")
    compileall.compile_dir(CHECKOUT / "goalgraph", quiet=1)
    if options.tasks:
        compare_tasks(options)
    else:
        compare_turns(options)


if __name__ == "__main__":
    main()
