"""`allow` rules: which calls need no approval under `permissions=ask`."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from goalgraph.rules.tamper import matcher

_WRITE_RULE = "write:"
_HIDES_A_COMMAND_OR_A_WRITE = re.compile(r"[`$<>(){}\\#]")


def allows_write(rules: Sequence[str], path: str) -> bool:
    return matcher(rule.removeprefix(_WRITE_RULE) for rule in rules if rule.startswith(_WRITE_RULE))(path)


def allows_command(rules: Sequence[str], command: str) -> bool:
    """Every command of a chain must match a rule. The split ignores quotes, which can only cause a question more."""
    command = re.sub(r"\s2>&1(?=\s|$)", "", command)
    if _HIDES_A_COMMAND_OR_A_WRITE.search(command):
        return False
    try:
        links = [words for link in re.split(r"[;&|\n]", command) if (words := shlex.split(link))]
    except ValueError:
        return False
    return bool(links) and all(any(_matches(rule, words) for rule in rules) for words in links)


def _matches(rule: str, words: list[str]) -> bool:
    """A rule gives a command's first words, each of which may be a glob."""
    patterns = rule.removesuffix(" *").split()
    return 0 < len(patterns) <= len(words) and all(map(fnmatchcase, words, patterns))
