"""`bash`, and the background jobs that it starts."""

import os
import re
from collections.abc import Sequence

from pydantic import NonNegativeFloat

from goalgraph.models.messages import RECORD_PREFIX
from goalgraph.redaction import Redactor
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.text import one_line, some
from goalgraph.rules.units import show_seconds
from goalgraph.tools.tool import Result, ToolContext, tool
from goalgraph.workspace.denials import explain_denials
from goalgraph.workspace.files import file_digest
from goalgraph.workspace.jobs import Job
from goalgraph.workspace.output import Output, end_of_log
from goalgraph.workspace.sandbox import Sandbox

_JOB_TAIL_BYTES = 4_000
_USE_BACKGROUND = "To keep a process running, start it with `background`, without `&`."
_USE_ONE_COMMAND = "Start a process and use it in the same command."


@tool(effect="runs a command")
def bash(context: ToolContext, command: str, timeout: NonNegativeFloat = 0, background: bool = False) -> Result | str:
    """Run a command in a fresh shell, without input. `timeout` is in seconds. Use `background` for slow work or a
    server, then `wait`; never poll."""
    if not background:
        return run_command(context, command, timeout or context.settings.command_timeout, advice=_USE_BACKGROUND)
    job = context.jobs.start(context.shell.sandbox, goal_id_of(context), command, timeout)
    return f'Started job {job.id}. Its output: read "{RECORD_PREFIX}job-{job.id}".'


@tool("bash")
def inspecting_bash(context: ToolContext, command: str, timeout: NonNegativeFloat = 0) -> Result:
    """Run a command in a scratch copy of the workspace, where it may build and write."""
    longest = context.settings.command_timeout
    named = {os.path.normpath(word) for word in re.findall(r"[\w./-]+", command) if not word.startswith(("/", ".."))}
    files = {path: sha256 for path in named if (sha256 := file_digest(os.path.join(context.root, path)))}
    result = run_command(context, command, min(timeout, longest or timeout) or longest, advice=_USE_ONE_COMMAND)
    look = Evidence(kind="command", ref=command.strip(), digest=digest(result.text), files=files)
    return result if result.failed else result._replace(looks=[look])


def run_command(
    context: ToolContext, command: str, seconds: float, input_path: str = os.devnull, advice: str = ""
) -> Result:
    """The processes that it leaves behind are named if there is `advice` to give about them."""
    output = Output(context.output_file(context.record_id))
    code, killed = context.shell.run(command, seconds, context.halt, output, input_path)
    text, notes = context.shown(output), []
    if killed == "timeout":
        notes.append(f"Timed out after {show_seconds(seconds)}, and killed.")
    elif killed:
        notes.append("Interrupted: the command was killed before it finished.")
    elif code:
        notes.append(f"Exit code {code}.")
    if advice and output.left_behind:
        names = [one_line(context.redact(name), 80) for name in output.left_behind]
        notes.append(f"Killed when the command ended: {some(names, 3)}. {advice}")
    denials = explain_denials(context.shell.sandbox, command, code, output.text(context.redact))
    parts = [text, *(f"[{note}]" for note in notes)]
    return Result("\n".join(filter(None, parts)) + denials or "(no output)", failed=code != 0)


@tool(effect="sleeps")
def wait(context: ToolContext, job: str = "", seconds: NonNegativeFloat = 0) -> str:
    """Sleep, at no cost, until a job ends (none given: all of them) or `seconds` have passed."""
    jobs = (
        [context.jobs.get(job)] if job else [it for it in context.jobs.all() if it.goal_id == goal_id_of(context)][-5:]
    )
    return news_of(jobs, context.shell.sandbox, context.redact)


@tool(effect="reaches out")
def kill(context: ToolContext, job: str) -> str:
    """End a background job."""
    (found := context.jobs.get(job)).kill()
    return _news(found, context.shell.sandbox, context.redact)


def goal_id_of(context: ToolContext) -> str:
    return context.plan.goal["id"] if context.plan and context.plan.goal else ""


def news_of(jobs: Sequence[Job], sandbox: Sandbox, redact: Redactor) -> str:
    return "\n".join(_news(job, sandbox, redact) for job in jobs) or "The wait is over."


def _news(job: Job, sandbox: Sandbox, redact: Redactor) -> str:
    state = job.state()
    tail = end_of_log(job.log, _JOB_TAIL_BYTES, redact).strip()
    ending = f" Its output ends:\n{tail}" if tail else ""
    return f"Job {job.id} {state}.{ending}{explain_denials(sandbox, job.command, job.exit_code(), tail)}"
