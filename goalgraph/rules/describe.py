"""A goal in words, the same on every surface."""

import shlex

from goalgraph.rules.commands import COMMANDS, CONTROLS
from goalgraph.rules.goal import Goal, Item, open_items, tally
from goalgraph.rules.limits import show_limits, used_up
from goalgraph.rules.metric import metric_of, show_metric, show_noise, show_try, show_value
from goalgraph.rules.questions import Question
from goalgraph.rules.text import count, one_line, some
from goalgraph.rules.units import show_dollars, show_seconds
from goalgraph.rules.usage import Spend

_TRIES_IN_STATUS = 3


def chip(goal: Goal) -> str:
    if goal["running"] and goal["phase"] == "verifying":
        return "◎ goal · verifying"
    if goal["metric"] and goal["metric"]["baseline"] is not None:
        return f"◎ goal · {show_metric(goal)}"
    if goal["judge_when"] == "on_claim":
        ticks = [todo["done"] for todo in goal["todos"]]
    else:
        ticks = [item["done"] or item["waived"] for item in goal["checklist"]]
    return f"◎ goal · {sum(ticks)}/{len(ticks)}" if ticks else "◎ goal"


def standing(goal: Goal) -> str:
    if goal["stop_cause"]:
        return f"{goal['status']} ({goal['stop_cause']})"
    if goal["status"] == "active":
        return f"active ({goal['phase'] if goal['running'] else 'not running'})"
    return goal["status"]


def show_spend(spend: Spend) -> str:
    unknown = spend["unknown_requests"]
    if unknown and not spend["input_tokens"] + spend["output_tokens"]:
        return f"usage unknown ({count(unknown, 'request')} without a receipt)"
    cached = f" ({spend['cached_tokens']:,} cached)" if spend["cached_tokens"] else ""
    text = f"{spend['input_tokens']:,} tokens in{cached}, {spend['output_tokens']:,} out"
    if spend["requests"]:
        text += ", cost unknown" if spend["cost"] is None else f", {show_dollars(spend['cost'])}"
    return f"{text}, plus {count(unknown, 'request')} of unknown usage" if unknown else text


def show_usage(goal: Goal) -> str:
    usage = goal["usage"]
    return f"{count(goal['turns_used'], 'turn')}, {show_seconds(usage['active_seconds'])} active, {show_spend(usage)}"


def show_progress(goal: Goal) -> str:
    """Of the goal's number."""
    metric = metric_of(goal)
    tries, kept = len(metric["tries"]), sum(attempt["kept"] for attempt in metric["tries"])
    parts = [show_metric(goal), f"{kept} of {tries} {'try' if tries == 1 else 'tries'} kept"]
    if metric["target"] is not None:
        parts.append(f"target {show_value(metric, metric['target'])}")
    if metric["spread"]:
        parts.append(f"noise {show_noise(metric)}")
    return ", ".join(parts)


def _number_lines(goal: Goal) -> list[str]:
    metric = goal["metric"]
    if not metric:
        return []
    heading = f"Number: {show_progress(goal)} ({metric['direction']} `{one_line(metric['command'])}`)"
    return [heading, *(f"  {show_try(metric, attempt)}" for attempt in metric["tries"][-_TRIES_IN_STATUS:])]


def why_open(item: Item) -> str:
    last_line = item["output"].strip().rpartition("\n")[2]
    return one_line(f"{item['reason']} {last_line}", 300)


def show_question(question: Question) -> str:
    options = (
        f"  {number}. {option['label']}" + (f": {option['description']}" if option["description"] else "")
        for number, option in enumerate(question["options"], 1)
    )
    return "\n".join([question["question"], *options])


def next_step(goal: Goal, *, shell: bool) -> str | None:
    """The command that goes on from here, as typed in a shell or in a conversation."""

    def command(verb: str, rest: str = "") -> str:
        return (
            f"goalgraph {verb} {shlex.quote(goal['thread_id'])} {rest}" if shell else f"/goal {verb} {rest}"
        ).strip()

    if goal["running"] or goal["status"] == "cleared":
        return None
    if goal["status"] == "achieved":
        apply = f"\nBring it into your files: {command('apply')}" if goal["worktree"] else ""
        return f"See the proof: {command('report')}{apply}" if shell else None
    if goal["status"] == "waiting_user":
        return "Answer with: " + command("answer", '"…"') if shell else "Reply to answer."
    if goal["status"] == "capped" and goal["capped_by"]:
        group = shlex.quote(goal["capped_by"])
        return f"Raise the budget: goalgraph budget {group} {goal['stop_cause']}=…, then: goalgraph resume {group}"
    if goal["status"] == "capped" and (limit := used_up(goal)):
        return f"Raise the budget: {command('budget', f'{limit}=…')}, then: {command('resume')}"
    if goal["tampered"]:
        undo = f", undo the work with {command('rollback', '0')}," if shell else ""
        return (
            f"Restore {some(goal['tampered'], 3)}{undo} or allow the change with {command('waive', 'PATH')}. "
            f"If that is done, the next judgment will see it: {command('resume')}"
        )
    if goal["stop_cause"] == "workspace" and shell:
        return f"Go on with: {command('resume', '-C NEW_PLACE')}"
    if goal["stop_cause"] == "judge_failed" and shell:
        return f"Go on with: {command('resume', '--judge-model …')}"
    if goal["status"] == "blocked" or goal["stop_cause"] in ("idle", "stalled"):
        advise = command("answer", '"…"') if shell else "a reply"
        return f"Give the worker a hint with {advise}, or try again: {command('resume')}"
    return f"Go on with: {command('resume')}"


def outcome(goal: Goal, question: Question | None, *, shell: bool) -> str:
    """Why the goal stopped, and what to do about it."""
    lines = [f"Goal {standing(goal)}. {goal['stop_reason'] or ''}".strip()]
    if question and goal["status"] == "waiting_user":
        lines.append(show_question(question))
    elif goal["last_reason"]:
        lines.append(f"Last judgment: {goal['last_reason']}")
    if goal["metric"]:
        lines.append(f"Number: {show_progress(goal)}")
    return "\n".join([*lines, f"Used: {show_usage(goal)}", next_step(goal, shell=shell) or ""]).strip()


def obstacles(goal: Goal) -> dict[str, str | None]:
    """Each command that changes a goal, with why it is not possible now, if it is not."""
    return {name: COMMANDS[name].obstacle(goal) for name in CONTROLS}


def status(goal: Goal | None, question: Question | None, *, shell: bool) -> str:
    if goal is None:
        return show_question(question) if question else "This thread has no goal. Set one with: /goal TEXT"
    done, waived, total = tally(goal)
    reasons = obstacles(goal)
    lines = [
        f"Goal: {one_line(goal['text'], 200)}",
        f"Status: {standing(goal)}. {goal['stop_reason'] or ''}".strip(),
        goal["worktree"] and f"Worktree: {goal['worktree']}, on the branch {goal['branch']}",
        *_number_lines(goal),
        f"Items: {done}/{total} done" + f", {waived} waived" * bool(waived),
        *(f"  open {n}. {one_line(item['text'], 200)}  {why_open(item)}".rstrip() for n, item in open_items(goal)),
        goal["last_reason"] and f"Last judgment: {goal['last_reason']}",
        question and f"Question {question['id']}: {show_question(question)}",
        *(f"Unknown effect: {it['tool']} {one_line(str(it['arguments']))}" for it in goal["unknown_effects"]),
        f"Used: {show_usage(goal)}",
        *(f"  {role}: {show_spend(spend)}" for role, spend in goal["usage"]["by_role"].items()),
        f"Limits: {show_limits(goal)}",
        "Possible now: " + (", ".join(verb for verb, why in reasons.items() if not why) or "nothing"),
        *(
            f"Not now: {', '.join(verb for verb in reasons if reasons[verb] == why)} ({why})"
            for why in dict.fromkeys(filter(None, reasons.values()))
        ),
        next_step(goal, shell=shell),
    ]
    return "\n".join(line for line in lines if line)
