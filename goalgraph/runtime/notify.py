"""Telling the user of a park or a stop, through Apprise."""

from collections.abc import Sequence
from concurrent.futures import wait

from goalgraph.halt import in_background
from goalgraph.rules import describe
from goalgraph.rules.goal import Goal
from goalgraph.rules.questions import Question
from goalgraph.rules.text import clip, one_line

_PATIENCE_SECONDS = 20


def notify(urls: Sequence[str], goal: Goal, question: Question | None) -> bool:
    title = f"goalgraph: {describe.standing(goal)}: {one_line(goal['text'], 60)}"
    return send(urls, title, describe.outcome(goal, question, shell=True))


def send(urls: Sequence[str], title: str, body: str) -> bool:
    """Whether every URL was told. Never raises."""

    def tell_all() -> bool:
        import apprise

        services = apprise.Apprise()
        are_valid = [services.add(url) for url in urls]
        was_sent = services.notify(body=clip(body, 1800), title=title, body_format=apprise.NotifyFormat.TEXT)
        return bool(was_sent) and all(are_valid)

    sending = in_background(tell_all)
    return bool(wait([sending], _PATIENCE_SECONDS).done) and not sending.exception() and sending.result()
