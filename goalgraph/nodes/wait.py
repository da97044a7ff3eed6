"""`wait`: sleeps for jobs or for a time, with no request and no active time."""

import time

from goalgraph.halt import POLL_SECONDS
from goalgraph.models.messages import pending_calls
from goalgraph.rules.position import calling
from goalgraph.runtime.step import Step
from goalgraph.tools.commands import news_of
from goalgraph.tools.tool import Result
from goalgraph.tools.tracing import traced
from goalgraph.work.calls import finish_call


def wait(step: Step) -> None:
    position = step.position
    assert position["at"] == "sleeping"
    jobs = [job for job in step.run.jobs.all() if job.id in position["jobs"]]

    def sleep() -> Result:
        while time.time() < position["until"] and not step.run.watch.has_message:
            if jobs and not any(job.is_running() for job in jobs):
                break
            step.halt.sleep(2 * POLL_SECONDS)
        return Result(step.run.redact(news_of(jobs, step.run.roles.shell.sandbox, step.run.redact)))

    calls = pending_calls(step.messages)
    if calls:  # the caller may have removed the reply, or put one of their own behind it
        finish_call(step, calls[0], traced(calls[0], "worker", sleep))
    step.position = calling(step.turn)
