"""Taking the refiner's spec into the goal."""

from typing import Literal

from goalgraph.rules.goal import Goal, Item, new_item
from goalgraph.rules.submissions import Spec
from goalgraph.rules.text import one_line

MAX_ITEMS = 20


def adopt(goal: Goal, spec: Spec) -> Goal:
    items = [item for item in goal["checklist"] if item["source"] == "user"]
    for proposed in [item for item in spec.checklist if item.text.strip()][:MAX_ITEMS]:
        text, check = proposed.text.strip(), proposed.check.strip() or None
        repeats = [n for n, item in enumerate(items) if _is_same(item, text, check)]
        if not repeats:
            items.append(new_item(text, "refiner", check) | {"by_reply": proposed.by_reply and not check})
        elif proposed.by_reply and not items[repeats[0]]["check"]:
            items[repeats[0]] = items[repeats[0]] | {"by_reply": True}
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


def _is_same(item: Item, text: str, check: str | None) -> bool:
    return item["text"].strip().casefold() == text.casefold() and check in (None, item["check"])
