"""`allow` rules: which calls need no approval under `permissions=ask`."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from goalgraph.rules.tamper import matcher

_WRITE_RULE = "write:"
_EXACT_RULE = "exact:"
_TOOL_RULE = "tool:"
_HIDES_A_COMMAND_OR_A_WRITE = re.compile(r"[`$<>(){}\\#]")
_BETWEEN_COMMANDS = re.compile(r"[;&|\n]")
_JOINS_THE_OUTPUTS = re.compile(r"\s2>&1(?=\s|$)")

_ALLOWED_WITH_ANY_ARGUMENTS = """
ls, pwd, cat, head, tail, wc, grep, git status, git diff, git log, git show,
pytest, python -m pytest, python3 -m pytest, python -m unittest, python3 -m unittest, uv run pytest,
npm test, pnpm test, yarn test, cargo test, cargo check, go test, go vet
"""
"""Commands that look or run tests. For any other, `always` allows only the very command that was shown."""


def allows_write(rules: Sequence[str], path: str) -> bool:
    return matcher(rule.removeprefix(_WRITE_RULE) for rule in rules if rule.startswith(_WRITE_RULE))(path)


def allows_tool(rules: Sequence[str], name: str) -> bool:
    return rule_for_tool(name) in rules


def allows_command(rules: Sequence[str], command: str) -> bool:
    """Every command of a chain must match a rule."""
    links = _links(command)
    return bool(links) and all(any(_matches(rule, link) for rule in rules) for link in links)


def rule_for_command(command: str) -> str | None:
    """A narrow rule that allows it. None for a chain, a pipe, a redirection or a substitution."""
    links = _links(command)
    if len(links) != 1 or _BETWEEN_COMMANDS.search(_JOINS_THE_OUTPUTS.sub("", command).strip()):
        return None
    for start in _ALLOWED_WITH_ANY_ARGUMENTS.split(","):
        if _matches(start.strip(), links[0]):
            return start.strip()
    return _EXACT_RULE + links[0] if links[0].isprintable() else None


def rule_for_write(path: str) -> str | None:
    """For this one file, whatever characters its name has."""
    rule = f"{_WRITE_RULE}/" + re.sub(r"[*?\[\]\\]", r"\\\g<0>", path)
    is_plain = path.isprintable() and path == path.strip() and path != "."
    return rule if is_plain and allows_write([rule], path) else None


def rule_for_tool(name: str) -> str:
    """The bare name would also allow the command of that name."""
    return _TOOL_RULE + name


def explain_rule(rule: str) -> str:
    """What one of the rules above allows."""
    if rule.startswith(_WRITE_RULE):
        return "any change to this file"
    if rule.startswith(_TOOL_RULE):
        return "this tool, with any arguments"
    return "exactly this command" if rule.startswith(_EXACT_RULE) else f"`{rule}` with any arguments"


def _links(command: str) -> list[str]:
    """The commands of a chain, or none if it may hold more. Quotes are ignored, which only causes a question more."""
    command = _JOINS_THE_OUTPUTS.sub("", command)
    if _HIDES_A_COMMAND_OR_A_WRITE.search(command):
        return []
    try:
        return [link.strip(" \t") for link in _BETWEEN_COMMANDS.split(command) if shlex.split(link)]
    except ValueError:
        return []


def _matches(rule: str, link: str) -> bool:
    """A rule gives a command's first words, each of which may be a glob; or with `exact:`, its whole text."""
    if rule.startswith(_EXACT_RULE):
        return link == rule.removeprefix(_EXACT_RULE)
    patterns, words = rule.removesuffix(" *").split(), shlex.split(link)
    return 0 < len(patterns) <= len(words) and all(map(fnmatchcase, words, patterns))
