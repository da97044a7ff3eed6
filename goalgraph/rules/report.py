"""The proof of a goal as Markdown, fit for a pull request."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from goalgraph.rules.checks import show_run
from goalgraph.rules.describe import show_progress, show_spend, show_usage, standing
from goalgraph.rules.evidence import found_nothing
from goalgraph.rules.goal import Evidence, Goal, Item, tally
from goalgraph.rules.limits import show_limits
from goalgraph.rules.metric import show_value
from goalgraph.rules.plot import plot
from goalgraph.rules.text import one_line

_MAX_FILES = 300
_MARKUP = r"[\\`*_\[\]<>|&~]|^[#=]"
_CODE_OR_MARKUP = re.compile(rf"(?P<kept>(?<!`)`[^`|]+`(?!`)|\*\*)|{_MARKUP}")
_LOOKS = {
    "check": "the runtime ran {} and it exited 0",
    "measurement": "the runtime measured it with {}",
    "file": "the judge read {}",
    "diff": "the judge read the diff of {}",
    "listing": "the judge listed {}, which shows only what exists",
    "command": "the judge ran {}",
    "search": "the judge searched for {}",
    "web": "the judge looked up {}",
    "call": "the judge looked up the recorded call {}",
    "transcript": "only the conversation shows this; no file or command confirms it",
}


class HiddenCheck(NamedTuple):
    command: str
    output: str


def report(
    goal: Goal, changes: Sequence[tuple[str, str]], hidden: Sequence[HiddenCheck], moved_refs: Sequence[str]
) -> str:
    """`changes` holds each changed file with its kind of change."""
    done, waived, total = tally(goal)
    proven = f"{done} of {total} items proven" + f", {waived} waived" * bool(waived)
    more_files = [f"- and {len(changes) - _MAX_FILES:,} more"] if len(changes) > _MAX_FILES else []
    sections = {
        "The worker's closing words": [f"> {_prose(line)}" for line in goal["last_reply"].splitlines()],
        "Tries": list(_tries(goal)),
        "Changed files": [*(f"- {_code(path)} {kind}" for path, kind in changes[:_MAX_FILES]), *more_files],
        "Checklist": list(_checklist(goal, hidden)),
        "Protected paths that were changed": [f"- {_code(path)}" for path in goal["tampered"]],
        "Flagged changes": [
            f"- {_code(flag['path'])} {flag['change']} ({inline(flag['why'])}): "
            + (f"accepted. {inline(flag['accepted'])}" if flag["accepted"] else "**not accepted**")
            for flag in goal["flagged"]
        ],
        "Protection waived by the user": [f"- {_code(path)}" for path in goal["waived_paths"]],
        "Decisions left to the worker": [
            f"- {inline(it['question'])} → {inline(it['choice'] or 'not decided yet')}" for it in goal["decisions"]
        ],
        "Calls with unknown effect": [
            f"- {it['tool']} {_code(str(it['arguments']))}" for it in goal["unknown_effects"]
        ],
        "Spec": _quote(goal["spec"] or ""),
        "Spend": [
            f"{show_usage(goal)}. Limits: {inline(show_limits(goal))}.",
            "",
            "| Role | Requests | Usage |",
            "|---|--:|---|",
            *(f"| {role} | {it['requests']} | {show_spend(it)} |" for role, it in goal["usage"]["by_role"].items()),
        ],
    }
    lines = [
        f"## Goal {standing(goal)}",
        "",
        *_quote(goal["text"]),
        "",
        f"**{proven}.** {inline(goal['last_reason'] or '')}",
    ]
    if goal["worktree"]:
        lines += ["", f"The work is on the branch {_code(goal['branch'] or '')}, in {_code(goal['worktree'])}."]
    lines += moved_refs_section(moved_refs)
    for title, body in sections.items():
        lines += ["", f"### {title}", "", *body] if body else []
    return "\n".join(line.rstrip() for line in lines) + "\n"


def moved_refs_section(warnings: Sequence[str]) -> list[str]:
    return ["", "### Refs that moved", "", code_block("\n".join(warnings), "text")] if warnings else []


def _tries(goal: Goal) -> Iterator[str]:
    metric = goal["metric"]
    if not metric:
        return
    yield f"To {metric['direction']}: {_code(metric['command'])}. {inline(show_progress(goal))}."
    if drawing := plot(metric):
        yield from ["", *code_block(drawing, "text").splitlines()]
    yield from ["", "| Turn | Value | Fate | Why | What was tried |", "|--:|--:|---|---|---|"]
    yield f"| 0 | {inline(show_value(metric, metric['baseline']))} | baseline | | |"
    for it in metric["tries"]:
        cells = [show_value(metric, it["value"]), "kept" if it["kept"] else "undone", it["reason"], it["note"]]
        yield f"| {it['turn']} | {' | '.join(map(inline, cells))} |"


def _checklist(goal: Goal, hidden: Sequence[HiddenCheck]) -> Iterator[str]:
    """A hidden check is spelled out only while it fails, so that a pull request does not publish it."""
    unseen = iter(hidden)
    for number, item in enumerate(goal["checklist"], 1):
        yield from _item(number, item)
        check = next(unseen, None) if item["hidden"] else None
        if check and not (item["done"] or item["waived"]):
            yield f"  - Keep this from the worker. It runs {_code(check.command)}, and its output ends:"
            yield from (f"    {line}" for line in ["", *code_block(check.output, "").splitlines()])


def _runs(item: Item) -> Iterator[str]:
    before, after = item["before"], item["after"]
    if item["dispute"]:
        check = _code(item["check"] or "")
        yield f"The judge disputed its check {check}, so it is judged on evidence: {inline(item['dispute'])}"
    elif before and before["code"] is not None:
        yield f"Before and after: {show_run(before)} → {show_run(after) if after else 'not run yet'}"
    elif after:
        why = "its baseline was given up (baseline_timeout)" if before else "it has no baseline"
        yield f"Result: {show_run(after)}" + f"; {why}" * (item["source"] == "user")


def _item(number: int, item: Item) -> Iterator[str]:
    text = f"{_code(item['check'])} passes" if item["check"] and item["source"] == "user" else inline(item["text"])
    if item["measured"]:
        command, _, aim = item["text"][1:].rpartition("`")
        text = f"{_code(command)} {inline(aim)}"
    yield f"- [{'x' if item['done'] else ' '}] **{number}.** {text}" + " (waived by the user)" * item["waived"]
    yield from (f"  - {line}" for line in _runs(item))
    if item["reason"] and not item["waived"]:
        yield f"  - {inline(item['reason'])}"
    if item["hidden"] and item["evidence"]:
        yield "  - Evidence: the runtime ran it and it exited 0"
    else:
        yield from (f"  - Evidence: {_evidence(evidence)}" for evidence in item["evidence"])
    if output := item["output"].strip():
        yield f"  - Its output ends: {_code(output.splitlines()[-1])}"


def _evidence(evidence: Evidence) -> str:
    look = _LOOKS[evidence["kind"]]
    if found_nothing(evidence):
        look = "the judge searched for {} and found nothing, which proves only absence"
    return f"{look.format(_code(evidence['ref']))} (sha256 `{evidence['digest'][:12]}`)"


def inline(text: str, limit: int = 2_000) -> str:
    return re.sub(_MARKUP, r"\\\g<0>", one_line(text, limit))


def _prose(line: str) -> str:
    """A model writes Markdown. Its code and bold words stay so, and nothing else in it takes effect."""
    line = one_line(line, len(line))
    return _CODE_OR_MARKUP.sub(lambda found: found["kept"] or f"\\{found[0]}", line)


def _code(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(ticks) > 1)
    return f"{ticks}{padding}{one_line(text, 300)}{padding}{ticks}"


def code_block(text: str, language: str) -> str:
    """With a fence that the text cannot close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _quote(text: str) -> list[str]:
    return [f"> {inline(line, len(line))}" for line in text.splitlines()]
