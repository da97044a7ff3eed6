"""What the user is shown of a call that waits for approval, and the rule that would spare them the question."""

import os
from contextlib import suppress

from goalgraph.models.messages import Call
from goalgraph.redaction import Redactor
from goalgraph.rules import permissions, previews
from goalgraph.rules.evidence import digest
from goalgraph.rules.markers import SECRET
from goalgraph.rules.previews import Preview
from goalgraph.rules.questions import OWN_TURN, Offer
from goalgraph.rules.text import clip, storable
from goalgraph.runtime.step import Step
from goalgraph.tools.tool import Tool
from goalgraph.tools.writing import foresee, target_digest
from goalgraph.workspace.files import inside

_MAX_DIFF_CHARS = 200_000


def preview_of(step: Step, call: Call) -> Preview:
    """What a model wrote is not hidden for looking like a secret: `://a:;reboot;@b` does too."""
    tool, redact = _tool_of(step, call), step.run.redact
    is_a_command = tool.effect == "runs a command" if tool else "command" in call.arguments
    preview = previews.of_arguments(call.arguments)
    if tool and tool.effect == "writes a file":
        try:
            before, after = foresee(step.run.tool_context(step.halt), tool, call.arguments)
            return _diff(_path_of(step, call), before, after, redact)
        except (ValueError, OSError) as failure:
            preview = previews.noted(preview, redact(f"There is no diff to show: {failure}"))
    elif is_a_command:
        preview = previews.of_command(call.arguments)
    return _with_text(preview, redact.within(preview["text"], known_values_only=tool is not None))


def state_of_target(step: Step, call: Call) -> str:
    """A digest of which file the call would change, and of its content. Blank if it names none."""
    tool = _tool_of(step, call)
    if not tool or tool.effect != "writes a file":
        return ""
    with suppress(ValueError):
        return digest(ascii([_path_of(step, call), target_digest(step.run.journal.workspace, call.arguments)]))
    return "outside"


def offer_for(step: Step, call: Call) -> Offer | None:
    """None if no narrow rule covers the call, or the rule would hold a secret."""
    tool, rule = _tool_of(step, call), None
    if not tool:
        return None
    if tool.effect == "runs a command":
        rule = permissions.rule_for_command(str(call.arguments["command"]))
    elif tool.effect == "writes a file":
        with suppress(ValueError):
            rule = permissions.rule_for_write(_path_of(step, call))
    else:
        rule = permissions.rule_for_tool(tool.name)
    is_also_a_tool = rule in step.run.roles.tools("worker", step.open_goal)
    if not rule or is_also_a_tool or SECRET in step.run.redact(rule):
        return None
    return Offer(rule, permissions.explain_rule(rule))


def _tool_of(step: Step, call: Call) -> Tool | None:
    """None for a whole turn of the user's own worker."""
    if step.run.roles.has_own_worker and call.name == OWN_TURN:
        return None
    return step.run.roles.tools("worker", step.open_goal)[call.name]


def _path_of(step: Step, call: Call) -> str:
    """The file that would change, which a link may hide."""
    root = step.run.journal.workspace
    return os.path.relpath(inside(root, str(call.arguments["path"])), root)


def _with_text(preview: Preview, redacted: str) -> Preview:
    if redacted.count(SECRET) > preview["text"].count(SECRET):
        preview = previews.noted(preview, f"What looks like a secret is shown as {SECRET}.")
    return preview | {"text": redacted}


def _diff(path: str, before: str | None, after: str, redact: Redactor) -> Preview:
    old, new = previews.lines_of(before or ""), previews.lines_of(after)
    shown_old = previews.lines_of(redact(before or ""))
    shown_new = previews.lines_of(redact.within(after, known_values_only=shown_old == old))
    if (len(old), len(new)) != (len(shown_old), len(shown_new)):
        old, new = shown_old, shown_new
    name = storable(path) if path.isprintable() else ascii(path)
    heading = f"--- {'/dev/null' if before is None else f'a/{name}'}\n+++ b/{name}\n"
    text = heading + "".join(previews.hunks(old, new, shown_old, shown_new))
    preview = Preview(kind="diff", path=name, text=clip(text, _MAX_DIFF_CHARS))
    if text == heading:
        return previews.noted(preview, "It makes an empty file." if before is None else "It changes nothing.")
    if len(text) > _MAX_DIFF_CHARS:
        preview = previews.noted(preview, "The middle of this diff is left out, since it is very long.")
    return previews.noted(preview, f"What looks like a secret is shown as {SECRET}.") if SECRET in text else preview
