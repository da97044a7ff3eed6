"""The chat's own commands. `/goal …` is not among them: that is a message, as on every surface."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from goalgraph.cli.chat.drawing import print_diff, print_markdown
from goalgraph.cli.printing import say
from goalgraph.rules.commands import COMMANDS, is_a_command, show_help
from goalgraph.rules.errors import Refused
from goalgraph.service import Service
from goalgraph.settings import ROLE_MODELS
from goalgraph.workspace.secret_files import patch_without_secrets

QUIT = "/quit"
_A_TYPO = 0.7


@dataclass
class Conversation:
    """What these commands work on."""

    service: Service
    thread_id: str


class _Command(NamedTuple):
    name: str
    usage: str
    help: str
    run: Callable[[Conversation, list[str]], None]


def _help(conversation: Conversation, words: list[str]) -> None:
    lines = [f"- `{f'{command.name} {command.usage}'.strip()}`: {command.help}" for command in _TABLE]
    keys = "Tab completes a command. Ctrl-C stops the turn. Anything else goes to the worker."
    print_markdown("\n".join([show_help(), *lines, "", keys]))


def _diff(conversation: Conversation, words: list[str]) -> None:
    service = conversation.service
    if len(words) > 1 or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise Refused("That command is written: /diff [TURN]")
    if not (journal := service.lookup(conversation.thread_id)):
        raise Refused("This thread has no goal yet, so there is no diff.")
    patch = service.diff(journal, service.goal_of(journal), turn=int(words[0]) if words else None)
    if patch:
        print_diff(patch_without_secrets(patch.decode(errors="replace"), service.redactor(journal)))
    else:
        say("No changes.")


def _model(conversation: Conversation, words: list[str]) -> None:
    service, journal = conversation.service, conversation.service.lookup(conversation.thread_id)
    if len(words) > 2 or (len(words) == 1 and words[0] in ROLE_MODELS):
        raise Refused("That command is written: /model [ROLE] [NAME]")
    if words:
        role, name = words[0] if len(words) == 2 else "model", words[-1]
        if journal:
            service.set_model(journal, name, role)
            service = Service(service.given | {ROLE_MODELS.get(role, role): None})  # or the chat's flag would undo it
        else:
            service = service.with_model(name, role)
        conversation.service = service
    models = service.models_of(journal, with_own_flags=True)
    say(" ".join(f"{role.capitalize()}: {models[name] or 'the default'}." for role, name in ROLE_MODELS.items()))


def _quit(conversation: Conversation, words: list[str]) -> None:
    raise Refused(f"To leave, type {QUIT} alone.")


_TABLE = (
    _Command("/diff", "[TURN]", "Show what the goal has changed, or one turn of it.", _diff),
    _Command("/model", "[ROLE] [NAME]", "Show the models, or change the worker's or another role's.", _model),
    _Command("/help", "", "List the commands.", _help),
    _Command(QUIT, "", "Leave, as Ctrl-D does. The thread is kept.", _quit),
)
_BY_NAME = {command.name: command for command in _TABLE}
_MEANT = {
    **{f"/{word}": command.form for command in COMMANDS.values() for word in (command.name, *command.aliases)},
    **{name: name for name in (*_BY_NAME, "/goal")},
    "/exit": QUIT,
    "/?": "/help",
}
COMPLETIONS = [*(f"/goal {name}" for name in COMMANDS), *_BY_NAME, *(f"/model {role} " for role in ROLE_MODELS)]


def obey(conversation: Conversation, line: str) -> bool:
    """False if the line is for the thread. Raises Refused for one that was probably meant as a command."""
    first, *words = line.split()
    name = first.lower()
    if name in ("exit", "quit") and not words:
        raise Refused(f"Nothing was sent. To leave, type {QUIT}.")
    if is_a_command(line) or not re.fullmatch(r"/[\w?-]*", name):  # a path is no command
        return False
    if name in _BY_NAME:
        _BY_NAME[name].run(conversation, words)
        return True
    if close := get_close_matches(name, _MEANT, 1, _A_TYPO):
        raise Refused(f"{first} is no command, so nothing was sent. Did you mean {_MEANT[close[0]]}?")
    if not words:
        raise Refused(f"{first} is no command, so nothing was sent. See /help.")
    return False
