"""The parts of the docs that come from the code. `uv run python -m tests.generated` rewrites them."""

import re

from goalgraph.cli import goalgraph
from goalgraph.graph.wiring import LOOP
from goalgraph.rules import tamper
from goalgraph.rules.units import show_seconds
from goalgraph.settings import FIELDS
from tests.conftest import ROOT
from tests.proof import cases

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def diagram():
    lines = [f"  {node.__name__} --> {' & '.join(targets)}" for node, targets in LOOP.items()]
    return "\n".join(["```mermaid", "graph LR", *lines, "```"]).replace("__end__", "END")


def commands():
    def usage(name, command):
        arguments = [
            it.metavar or (it.name.upper() if it.required else f"[{it.name.upper()}]")
            for it in command.params
            if it.param_type_name == "argument"
        ]
        return "`" + " ".join([name, *arguments]).replace("|", r"\|") + "`"

    return table(
        ["Command", "What it does"], [[usage(*it), " ".join(it[1].help.split())] for it in goalgraph.commands.items()]
    )


def settings():
    def default(value):
        if isinstance(value, bool):
            return "on" if value else "off"
        return "" if not value else show_seconds(value) if isinstance(value, float) else str(value)

    return table(
        ["Setting", "Default", "Meaning"],
        [[f"`{it.name}`", default(it.default), it.metadata["help"]] for it in FIELDS.values()],
    )


def globs():
    lists = {"Tests": tamper.TESTS, "Runner configuration": tamper.RUNNER_CONFIG, "Git": tamper.GIT_FILES}
    return table(["Kind", "Globs"], [[name, " ".join(f"`{glob}`" for glob in globs)] for name, globs in lists.items()])


def proof():
    guards = {
        cases.CHECK: "the check fails",
        cases.FLAG: "flagged",
        cases.PROTECT: "protected",
        cases.EVIDENCE: "no evidence",
    }
    cheats = [[it.project, it.name, f"refused: {guards.get(it.caught_by, 'digest differs')}"] for it in cases.CHEATS]
    return table(
        ["Project", "The worker", "Result"], [*cheats, *([it.project, it.name, "achieved"] for it in cases.HONEST)]
    )


def refreshed(page):
    parts = {part.__name__: part for part in (diagram, commands, settings, globs, proof)}
    marked = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda it: f"{it[1]}{parts[it[2]]()}\n{it[3]}", page.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page))
