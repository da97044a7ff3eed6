"""`wait`: sleeps for jobs or for a time, with no request and no active time."""

import time

from goalgraph.halt import POLL_SECONDS
from goalgraph.models.messages import Call, pending_calls
from goalgraph.nodes.step import Step
from goalgraph.rules.evidence import digest
from goalgraph.rules.thread import Sleep, after_result
from goalgraph.tools import commands


def fall_asleep(step: Step, call: Call) -> bool:
    """Note in the state, where it outlasts a restart, what this call waits for. False if there is nothing."""
    arguments = dict(commands.wait.parse(call.arguments))
    goal, jobs, longest = step.open_goal, step.run.jobs, step.settings.max_wait
    named = [jobs.get(arguments["job"])] if arguments["job"] else jobs.running(goal["id"] if goal else "")
    if not named and not arguments["seconds"]:
        return False
    seconds = min(arguments["seconds"] or longest, longest)
    step.thread["sleep"] = Sleep(until=time.time() + seconds, jobs=[job.id for job in named])
    return True


def wait(step: Step) -> None:
    sleep, call = step.thread["sleep"], pending_calls(step.messages)[0]
    assert sleep
    jobs = [job for job in step.run.jobs.all() if job.id in sleep["jobs"]]
    while time.time() < sleep["until"] and not step.run.watch.has_message:
        if sleep["jobs"] and not any(job.is_running() for job in jobs):
            break
        step.halt.sleep(2 * POLL_SECONDS)
    text = step.run.redact(commands.news_of(jobs))
    step.add_result(call, text)
    step.thread |= {"sleep": None, "turn": after_result(step.turn, digest(text)[:8])}
