"""What the tests of attempts and batches share: models that do what a goal's text says, and a repository."""

import json
import re

from tests.scripted import bash, met, question, say


def worker(request):
    """Once a turn, it runs the command in backticks in the goal's text. `$MODEL` and `$ANSWER` are set for it."""
    if request.messages[-1]["role"] == "tool":
        return say()
    answers = [it["content"] for it in request.messages if it["content"] in ("First", "Second")]
    return bash(f"MODEL={request.model} ANSWER={''.join(answers[-1:])}; {command_in(request)}")


def judge(request):
    """It asks if the work depends on an answer and a check fails."""
    return question(only_user=True) if "$ANSWER" in command_in(request) and "FAILED" in request.text else met()


def command_in(request):
    return re.search(r"Please run `(.*?)`", request.text, re.DOTALL)[1]


def doing(command):
    return f"Please run `{command}`"


def table(name, command=None, check=None, **more):
    """A goal of a batch file. By default it makes a file of its own name."""
    fields = {"name": name, "text": doing(command or f"echo {name} > {name}"), "checks": [check or f"test -s {name}"]}
    return "[[goal]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in (fields | more).items())


def statuses(records):
    return {name: goal["status"] for name, goal in records.items()}


def billed(server):
    return sum(tokens_in + tokens_out for tokens_in, tokens_out, _ in server.billed)
