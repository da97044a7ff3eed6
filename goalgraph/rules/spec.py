"""Taking the refiner's spec into the goal."""

import re
from typing import Literal

from goalgraph.rules.goal import Goal, Item, has_check, new_item
from goalgraph.rules.submissions import Spec, SpecItem
from goalgraph.rules.text import one_line

MAX_ITEMS = 20

_MEANT_AS_A_CALL = re.compile(
    r"""\A\s*(```\w*\s*)?(\{|\[\s*[{"])|["'](spec|checklist)["']\s*:|<tool_call>|submit_spec"""
)
_A_REFUSAL = re.compile(
    r"(as an ai\W+(\w+\W+){0,3}|unfortunately,? )?"
    r"((i'm |i am )?sorry\b|i apologi[sz]e|i (can ?not|can't|won't|will not|must decline)|(i'm|i am) (un|not )able)",
    re.IGNORECASE,
)


def spec_in_prose(reply: str) -> Spec | None:
    """A reply without a call is a spec without items, unless it is a refusal or a call that went wrong."""
    if not reply or _MEANT_AS_A_CALL.search(reply) or _A_REFUSAL.match(reply.replace("\u2019", "'")):
        return None
    return Spec(spec=reply)


def adopt(goal: Goal, spec: Spec) -> Goal:
    items = [item for item in goal["checklist"] if item["source"] == "user"]
    for proposed in [item for item in spec.checklist if item.text.strip()][:MAX_ITEMS]:
        text, check = proposed.text.strip(), proposed.check.strip() or None
        repeats = [n for n, item in enumerate(items) if _is_same(item, text, check)]
        if not repeats:
            items.append(_marked(new_item(text, "refiner", check), proposed))
        else:
            items[repeats[0]] = _marked(items[repeats[0]], proposed)
    watch = [glob.strip() for glob in spec.protect if glob.strip()]
    adopted: Goal = goal | {"spec": spec.spec.strip() or None, "checklist": items, "watch": watch}
    return unrefined(adopted, "done")


def unrefined(goal: Goal, refinement: Literal["late", "done", "failed"]) -> Goal:
    """With nothing else on the checklist, the goal's text is item 1."""
    return goal | {"refinement": refinement, "checklist": goal["checklist"] or [new_item(goal["text"], "goal")]}


def corrected(goal: Goal, correction: str) -> Goal:
    return goal | {
        "corrections": [*goal["corrections"], correction],
        "refinement": "pending",
        "checklist": [item for item in goal["checklist"] if item["source"] == "user"],
    }


def show_spec(goal: Goal) -> str:
    items = [
        f"{number}. {one_line(item['text'], 400)}"
        + (f"  (check: `{item['check']}`)" if item["check"] and item["source"] != "user" else "")
        for number, item in enumerate(goal["checklist"], 1)
    ]
    alone = [f"\nTo leave alone: {', '.join(goal['watch'])}"] if goal["watch"] else []
    return "\n".join([goal["spec"] or "(no spec)", "", *items, *alone])


def _marked(item: Item, proposed: SpecItem) -> Item:
    if has_check(item):
        return item
    return item | {
        "by_reply": item["by_reply"] or proposed.by_reply,
        "about_sources": item["about_sources"] or proposed.about_sources,
    }


def _is_same(item: Item, text: str, check: str | None) -> bool:
    return item["text"].strip().casefold() == text.casefold() and check in (None, item["check"])
