"""A check rewritten so that `pytest | tail` fails when pytest does.

Every stage keeps its exit code, so the check takes the path that it takes in any shell. A failure that a filter hides
is noted in a temporary folder, and counts only once the whole check has exited 0.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from goalgraph.rules.text import one_line

if TYPE_CHECKING:
    from tree_sitter import Node

_FILTERS = set("tail head tee cat sed gsed awk gawk mawk sort uniq cut tr wc nl tac rev fold column less more".split())
_MAKES_IT_A_TEST = {"sed": r"[qQ] *\d+ *(?:$|[;}\n])|^-f", "awk": r"\bexit\b|^-f", "sort": r"^-[a-z]*[cC]|^--check"}
_SEARCHES = {"grep", "egrep", "fgrep", "rg"}
_SHELLS = {"bash", "sh", "dash"}
_LAUNCHERS = {"env", "command", "exec", "time", "timeout", "stdbuf", "nice"}
_LAUNCHER_ARGUMENT = re.compile(r"-|\d|\w+=")
_UNWRAPPABLE = {"jobs", "trap", "coproc", "!"}
"""These mean something else inside a subshell."""
_RESERVED = {"}", "then", "do", "done", "fi", "esac"}
"""As a command's name, these show that the parser went wrong."""

_CHAINS = {"list", "pipeline", "negated_command", "redirected_statement", "heredoc_redirect"}
"""The parser nests these otherwise than the shell does around a redirection, so they are flattened and regrouped."""
_SEARCHED = _CHAINS | {"command", "variable_assignment"}
_OPAQUE = {"declaration_command", "test_command", "command_substitution", "process_substitution"}

_DRAINED_BYTES = 10_000_000
_DRAINED_LINES = 100_000

# POSIX shell, on one line so that line numbers stay. The arguments are a stage's exit code, its number, the highest
# code that is no failure, and the number of the first stage that feeds it. What a stage leaves unread is drained, so
# that those before it run to their own end; if they seem to have none, their codes do not count.
_ON_STAGE_EXIT = one_line(
    f"""
    _goalgraph_note() {{
        [ -n "${{GOALGRAPH_PIPES-}}" ] && mkdir -p "$GOALGRAPH_PIPES" && echo "$2" >>"$GOALGRAPH_PIPES/$1";
    }};
    _goalgraph_stage() {{
        set +ex; unset IFS;
        [ "$1" -le "$3" ] || _goalgraph_note "$2" "$1";
        [ "$4" -lt "$2" ] || return 0;
        set -- "$4" "$2" $(command head -c {_DRAINED_BYTES} | command head -n {_DRAINED_LINES} | command wc -lc);
        [ "${{3-0}}" -ge {_DRAINED_LINES} ] || [ "${{4-0}}" -ge {_DRAINED_BYTES} ] || return 0;
        while [ "$1" -lt "$2" ]; do _goalgraph_note "$1.cut" cut; set -- $(($1 + 1)) "$2"; done;
    }} 2>/dev/null;
    """,
    limit=10_000,
)
_RUN = """\
GOALGRAPH_PIPES=$(mktemp -d "${{TMPDIR:-/tmp}}/pipes.XXXXXX") || exit
export GOALGRAPH_PIPES
trap 'rm -rf "$GOALGRAPH_PIPES"' EXIT
"$BASH" -c {script} "$0" "$@" || exit
number=0
for stage in {stages}; do
    if [ -s "$GOALGRAPH_PIPES/$number" ] && [ ! -e "$GOALGRAPH_PIPES/$number.cut" ]; then
        read -r code <"$GOALGRAPH_PIPES/$number"
        printf '\\n`%s` exited %s, which the rest of its pipe would have hidden.\\n' "$stage" "$code" >&2
        exit "$code"
    fi
    number=$((number + 1))
done
"""


def with_strict_pipes(check: str) -> str:
    """The script for `bash -c`: the check itself, unless it has a pipe that ends in a mere filter."""
    if "|" not in check:
        return check
    stages: list[str] = []
    try:
        script = _Script(check, stages).rewritten()
    except (RecursionError, UnicodeError):
        return check
    return _RUN.format(script=shlex.quote(script), stages=shlex.join(stages)) if stages else check


@dataclass
class _Stage:
    """A command with its redirections, and the `|` or `|&` after it."""

    nodes: list["Node"] = field(default_factory=list)
    pipe: "Node | None" = None

    @property
    def words(self) -> list["Node"]:
        """Its program and arguments, past any variables and launchers such as `env`."""
        command = self.nodes[0]
        name = command.child_by_field_name("name") if command.type == "command" else None
        words = [name, *command.children_by_field_name("argument")] if name else []
        while len(words) > 1 and (_program(words[0]) in _LAUNCHERS or _LAUNCHER_ARGUMENT.match(_text(words[0]))):
            words.pop(0)
        return words

    @property
    def program(self) -> str:
        return _program(self.words[0]) if self.words else ""

    @property
    def is_filter(self) -> bool:
        test = _MAKES_IT_A_TEST.get(self.program.lstrip("gm"))
        is_test = test and any(re.search(test, _text(word).strip("'\"")) for word in self.words[1:])
        return self.program in _FILTERS and not is_test


class _Pipe(NamedTuple):
    """One or more stages, and the `&&` or `||` before them."""

    operator: str
    stages: list[_Stage]

    @property
    def only_passes(self) -> bool:
        return [_text(stage.nodes[0]) for stage in self.stages] in (["true"], [":"], ["exit 0"])


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


def _program(word: "Node") -> str:
    return _text(word).strip("\\'\"").rpartition("/")[2]


def _literal(word: "Node", source: bytes) -> str | None:
    """What a quoted word stands for, if nothing in it is expanded."""
    quoted = source[word.start_byte + 1 : word.end_byte - 1].decode()
    if word.type == "raw_string":
        return quoted
    if word.type == "string" and all(part.type == "string_content" for part in word.named_children):
        return re.sub(r'\\\n|\\([$`"\\])', r"\1", quoted)
    return None


def _flattened(node: "Node") -> Iterator["Node"]:
    if node.type in _CHAINS:
        for child in node.children:
            yield from _flattened(child)
    elif node.type not in ("comment", "heredoc_body", "heredoc_end"):
        yield node


def _pipes(chain: "Node") -> list[_Pipe]:
    pipes = [_Pipe("", [_Stage()])]
    for node in _flattened(chain):
        stages = pipes[-1].stages
        if node.type in ("&&", "||"):
            pipes.append(_Pipe(node.type, [_Stage()]))
        elif node.type in ("|", "|&"):
            stages[-1].pipe = node
            stages.append(_Stage())
        else:
            stages[-1].nodes.append(node)
    return pipes if all(stage.nodes for pipe in pipes for stage in pipe.stages) else []


def _keeps_its_meaning(node: "Node") -> bool:
    """Whether the script sees to its pipes by itself, or was misread."""
    if node.type == "variable_name":
        return _text(node) == "PIPESTATUS"
    if node.type == "command":
        words = _text(node).split() or [""]
        if words[0] in _RESERVED or (words[0] == "set" and re.search(r"-\w*o +pipefail", _text(node))):
            return True
    return any(map(_keeps_its_meaning, node.children))


class _Script:
    """One script's rewriting. `stages` collects the names of the watched stages, of nested scripts too."""

    def __init__(self, text: str, stages: list[str]) -> None:
        self._source = text.encode()
        self._stages = stages
        self._edits: list[tuple[int, int, str]] = []

    def rewritten(self) -> str:
        import tree_sitter_bash
        from tree_sitter import Language, Parser

        # The parser cannot read `<<EOF 2>&1 |`; blanks in place of the redirection keep every offset.
        readable = re.sub(rb"""(<<-? ?['"]?\w+['"]? +)2>&1(?= *\|)""", rb"\1    ", self._source)
        root = Parser(Language(tree_sitter_bash.language())).parse(readable).root_node
        if not root.has_error and not _keeps_its_meaning(root):
            self._visit(root, is_captured=False)
        script = self._source
        for start, end, text in reversed(self._edits):
            script = script[:start] + text.encode() + script[end:]
        return f"{_ON_STAGE_EXIT} {script.decode()}" if self._edits else script.decode()

    def _visit(self, node: "Node", is_captured: bool) -> None:
        """Finds the pipes among a compound command's statements."""
        for child in node.children:
            if child.type in _OPAQUE or (child.next_sibling and child.next_sibling.type == "&"):
                continue
            if child.type not in _SEARCHED:
                self._visit(child, is_captured)
                continue
            pipes = _pipes(child)
            fallbacks = [pipe for pipe in pipes if pipe.operator == "||"]
            for pipe in pipes:
                if pipe.operator == "||":
                    fallbacks.pop(0)
                if not (fallbacks and fallbacks[0].only_passes):
                    self._visit_pipe(pipe.stages, is_captured)

    def _visit_pipe(self, stages: list[_Stage], is_captured: bool) -> None:
        if stages[0].nodes[0].type == "!" or stages[0].program in _UNWRAPPABLE:
            return
        if len(stages) == 1 or not stages[-1].is_filter:
            self._visit_inside(stages[-1], is_captured)
            return
        first = len(self._stages)
        for stage in stages:
            start = stage.nodes[0].start_byte
            end = stage.pipe.start_byte if stage.pipe else stage.nodes[-1].end_byte
            # The opening is filled in last: a stage is numbered after those inside it.
            opening = len(self._edits)
            self._visit_inside(stage, is_captured)
            number, is_first = len(self._stages), stage is stages[0]
            self._stages.append(one_line(self._source[start:end].decode(), 60))
            # The last stage's code is the shell's to judge, and a search that only filters may find nothing.
            is_search = stage.program in _SEARCHES or [*map(_text, stage.words[:2])] == ["git", "grep"]
            allowed = 255 if not stage.pipe else int(is_search and (is_captured or not is_first))
            trap = f"trap '_goalgraph_stage $? {number} {allowed} {number if is_first else first}' EXIT"
            self._edits.insert(opening, (start, start, f" ( {trap}; ( "))
            self._edits.append((end, end, " 2>&1 ) ) " if stage.pipe and stage.pipe.type == "|&" else " ) ) "))

    def _visit_inside(self, stage: _Stage, is_captured: bool) -> None:
        node = stage.nodes[0]
        if node.type == "variable_assignment":
            value = node.child_by_field_name("value")
            for part in (value.children if value.type == "string" else [value]) if value else []:
                if part.type == "command_substitution" and _text(part).startswith("$("):
                    self._visit(part, is_captured=True)
        elif stage.program in _SHELLS and "pipefail" not in map(_text, stage.words):
            for option, word in pairwise(stage.words):
                script = _literal(word, self._source) if re.fullmatch("-[a-z]*c[a-z]*", _text(option)) else None
                if script and (strict := _Script(script, self._stages).rewritten()) != script:
                    self._edits.append((word.start_byte, word.end_byte, shlex.quote(strict)))
                    break
        elif node.type != "command" and node.type not in _OPAQUE:
            self._visit(node, is_captured)
