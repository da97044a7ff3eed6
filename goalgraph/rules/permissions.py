"""`allow` rules: which calls need no approval under `permissions=ask`."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from goalgraph.rules.tamper import matcher

_WRITE, _FILE, _TOOL, _EXACT, _PLAIN = "write:", "file:", "tool:", "exact:", "plain:"
_HIDES_A_COMMAND_OR_A_WRITE = re.compile(r"[`$<>(){}\\#]")
_BETWEEN_COMMANDS = re.compile(r"[;&|\n]")
_JOINS_THE_OUTPUTS = re.compile(r"[ \t]2>&1(?=[ \t]*(?:[;&|\n]|$))")

_ONLY_LOOK = ("ls", "pwd", "cat", "head", "tail", "wc", "grep", "git status")
"""No argument makes one of these write, or run another program."""

_GIT = """-- -p -s -w -n -[0-9]* -n[0-9]* -U[0-9]* --stat --numstat --shortstat --name-only --name-status --cached
    --staged --check --oneline --graph --decorate --all --follow --no-color --since=* --author=* --grep=*"""
_PYTEST = "-[qvxs] -[qvxs][qvxs] -[qvxs][qvxs][qvxs] -k -m -r[aA] --lf --ff --co --no-header --tb=* --maxfail=*"
_UNITTEST = "-v -q -f -b -k -s -p"
_CARGO = "-- -q -p --lib --test --tests --workspace --all-targets --all-features --release --nocapture --exact"
_GO = "-v -run -run=* -count=* -short -race -cover -failfast -timeout=*"
_PLAIN_OPTIONS = {
    **dict.fromkeys(("git diff", "git log", "git show"), _GIT),
    **dict.fromkeys(("pytest", "python -m pytest", "python3 -m pytest", "uv run pytest"), _PYTEST),
    **dict.fromkeys(("python -m unittest", "python3 -m unittest"), _UNITTEST),
    **dict.fromkeys(("npm test", "pnpm test", "yarn test"), "--"),
    **dict.fromkeys(("cargo test", "cargo check"), _CARGO),
    **dict.fromkeys(("go test", "go vet"), _GO),
}
"""Options that only select or show. Others write or run anything, as `git diff --output` and `go test -exec` do."""

_MAY_BE_AN_OPTION = ("-", "@", "*", "?", "[")
"""pytest reads options from `@FILE`, and a glob can match a file that is named like one."""


def allows_write(rules: Sequence[str], path: str) -> bool:
    globs = (rule.removeprefix(_WRITE) for rule in rules if rule.startswith(_WRITE))
    return _FILE + path in rules or matcher(globs)(path)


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
    rules = [*_ONLY_LOOK, *(_PLAIN + start for start in _PLAIN_OPTIONS), _EXACT + links[0]]
    return next(rule for rule in rules if _matches(rule, links[0]))


def rule_for_write(path: str) -> str | None:
    """Not a glob, which would also cover a folder of that name."""
    return _FILE + path if path.isprintable() and path == path.strip() else None


def rule_for_tool(name: str) -> str:
    """The bare name would also allow the command of that name."""
    return _TOOL + name


def explain_rule(rule: str) -> str:
    """What one of the rules above allows."""
    if rule.startswith(_FILE):
        return "any change to this file"
    if rule.startswith(_TOOL):
        return "this tool, with any arguments"
    if rule.startswith(_PLAIN):
        return f"`{rule.removeprefix(_PLAIN)}` on any files, with options that only select or show"
    return "exactly this command" if rule.startswith(_EXACT) else f"`{rule}` with any arguments"


def _links(command: str) -> list[str]:
    """The commands of a chain, or none if it may hold more. Quotes are ignored, which only causes a question more."""
    command = _JOINS_THE_OUTPUTS.sub("", command)
    # A shell and `shlex` differ on which other characters end a word.
    if _HIDES_A_COMMAND_OR_A_WRITE.search(command) or not re.sub("[\n\t]", "", command).isprintable():
        return []
    try:
        return [link.strip(" \t") for link in _BETWEEN_COMMANDS.split(command) if shlex.split(link)]
    except ValueError:
        return []


def _matches(rule: str, link: str) -> bool:
    if rule.startswith((_WRITE, _FILE, _TOOL)):
        return False
    if rule.startswith(_EXACT):
        return link == rule.removeprefix(_EXACT)
    start = rule.removeprefix(_PLAIN).removesuffix(" *")
    patterns, words = start.split(), shlex.split(link)
    if not (0 < len(patterns) <= len(words) and all(map(fnmatchcase, words, patterns))):
        return False
    return not rule.startswith(_PLAIN) or _are_plain(words[len(patterns) :], _PLAIN_OPTIONS.get(start, "").split())


def _are_plain(arguments: Sequence[str], plain_options: Sequence[str]) -> bool:
    options = (word for word in arguments if word.startswith(_MAY_BE_AN_OPTION))
    return all(any(fnmatchcase(option, plain) for plain in plain_options) for option in options)
