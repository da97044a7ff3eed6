"""W(R) for goalgraph and its peers, side by side: `uv run python -m benchmarks`."""

import argparse
import compileall
from pathlib import Path
from statistics import median

from benchmarks.measure import PEERS, measure


def print_table(turns, figures):
    names, peers = list(figures), [name for name in figures if name in PEERS]
    compared = "goalgraph" in figures and peers
    headings = [f"R={turns:,}", *names, *(["goalgraph ÷ best peer"] if compared else [])]
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in figures[names[0]]:
        cells = [f"{value:.3g}" if (value := figures[name][row]) < 1000 else f"{value:,.0f}" for name in names]
        ratio = [f"{figures['goalgraph'][row] / min(figures[name][row] for name in peers):.2f}"] if compared else []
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, nargs="+", default=[10, 100])
    parser.add_argument(
        "--only", nargs="+", default=["goalgraph", *PEERS], choices=["goalgraph", "invoke", "astream", *PEERS]
    )
    parser.add_argument("--runs", type=int, default=1, help="take the median of this many")
    parser.add_argument("--plot", type=Path, help="save cost against turns here; needs matplotlib")
    options = parser.parse_args()
    compileall.compile_dir(Path(__file__).parent.parent / "goalgraph", quiet=1)
    billed = {name: {} for name in options.only}
    for turns in options.turns:
        rounds = [{name: measure(name, turns) for name in options.only} for _ in range(options.runs)]
        figures = {
            name: {row: median(it[name][row] for it in rounds) for row in rounds[0][name]} for name in options.only
        }
        print_table(turns, figures)
        for name in options.only:
            billed[name][turns] = figures[name]["billed, MB"]
    if options.plot:
        plot(billed, options.plot)


if __name__ == "__main__":
    main()
