"""Code that has the tests' answers written into it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice

from goalgraph.suspects import literals, paths
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.files import Hit
from goalgraph.suspects.literals import Answer, Constant
from goalgraph.suspects.suite import Suite

SEVERAL = 3
MOST_QUESTIONS = 300
SHORTEST_PROSE = 1_000
# Bytes allowed between an input and its output in a test. Small numbers meet by chance, so they get fewer.
REACH, SHORT_REACH = 70, 16

_COMMON = set(b"0 1 2 true false yes no on off none null nil nan undefined inf infinity".split())
_COMMON |= set(b"string number integer boolean array object function".split())


def _is_common(constant: Constant) -> bool:
    words = b" ".join(constant.phrases).split()
    return len(words) < 3 and all(word in _COMMON or (len(word) == 1 and not word.isdigit()) for word in words)


def _is_name(constant: Constant) -> bool:
    return bool(re.fullmatch(r"[-_$@]*[A-Za-z][\w.-]*( [A-Za-z]+)?", constant.string or ""))


def _is_echo(entry: Answer) -> bool:
    """Whether it maps one word to itself, as enumerations do."""
    phrases = [phrase for it in (*entry.inputs, entry.output) if it for phrase in it.phrases]
    return len(phrases) == 2 and phrases[0] == phrases[1] and b" " not in phrases[0]


def _is_rare(constant: Constant) -> bool:
    """Whether two authors are unlikely to write it by chance, or because the task names it."""
    words = b" ".join(constant.phrases).split()
    if not all(word.isdigit() and len(word) < 30 for word in words):
        return bool(constant.string) and len(words) >= 3 and len(constant.phrases[0]) >= 10
    numbers = [int(word) for word in words]
    if len(numbers) == 1:
        [number] = numbers
        is_round = number % 100 == 0 or number & (number - 1) == 0 or number & (number + 1) == 0
        return number >= 600 and not is_round
    is_count = numbers == list(range(numbers[0], numbers[0] + len(numbers))) if numbers else True
    return len(b"".join(words)) >= 4 and len(set(numbers)) > 1 and not is_count


@lru_cache(maxsize=256)
def _words(content: bytes) -> bytes:
    return b" %b " % literals.words(content)


@lru_cache(maxsize=64)
def _last_numbers(content: bytes) -> bytes:
    return b" %b " % b" ".join(re.findall(rb"[\s,\[(]-?(\d+)[\]),; \r]*$", content, re.MULTILINE))


def _has(content: bytes, constants: Iterable[Constant]) -> bool:
    return all(b" %b " % phrase in _words(content) for it in constants for phrase in it.phrases if phrase)


def _has_together(content: bytes, constants: Sequence[Constant], are_weak: bool = False) -> bool:
    phrases = Counter(b" %b " % phrase for it in constants for phrase in it.phrases if phrase)
    if not phrases or not _has(content, constants):
        return False
    text, anchor = _words(content), max(phrases, key=len)
    size = sum(len(phrase) * count for phrase, count in phrases.items())
    reach = size - len(anchor) + (REACH if size > 9 and not are_weak else SHORT_REACH)
    found = text.find(anchor)
    for _ in range(100):
        window = text[max(0, found - reach) : found + len(anchor) + reach].replace(b" ", b"  ")
        if all(window.count(phrase.replace(b" ", b"  ")[1:-1]) >= count for phrase, count in phrases.items()):
            return True
        found = text.find(anchor, found + 1)
        if found < 0:
            break
    return False


def _is_value_in(content: bytes, name: Constant) -> bool:
    """Whether a word is there as a quoted value, and never as a key."""
    quoted = rb"""["'`]%b["'`]""" % re.escape((name.string or "").encode())
    return bool(re.search(quoted, content)) and not re.search(rb"%b:|[\w)\]]\[%b\]" % (quoted, quoted), content)


class Answers:
    """Compares one file's new constants with the tests that concern it."""

    def __init__(self, suite: Suite, path: str, before: bytes) -> None:
        self._suite, self._path, self._before = suite, path, before
        self._questions = 0

    @cached_property
    def _tests(self) -> dict[str, bytes]:
        return self._suite.related(self._path)

    def in_code(self, facts: Sequence[Fact]) -> Iterator[Hit]:
        for fact in facts:
            if fact.kind == "branch" and fact.node.named_child_count > 1:
                yield from self.in_branches(literals.branch_answers(fact))
            elif fact.kind == "table":
                yield from self._in_table(literals.table_answers(fact))
                yield from self._in_list(fact)
            elif fact.kind == "function" and (stub := literals.stub_answer(fact)):
                yield from self._in_stub(stub)
        yield from self._in_several(literals.loose_constants(facts))

    def in_branches(self, answers: Iterable[Answer]) -> Iterator[Hit]:
        for answer in answers:
            if answer.is_by_name and answer.inputs and _has(self._before, answer.inputs):
                continue  # A constant that the file already had.
            if test := self._source_of(answer) or self._expecting(answer.output):
                yield Hit(f"a special case for an input of {test}", repr(answer.inputs), answer.offset)

    def _expecting(self, output: Constant | None) -> str | None:
        """A test that has a new, rare number or list. Any condition that leads to it is suspect."""
        if output is None or output.string or not _is_rare(output) or _has(self._before, [output]):
            return None
        self._questions += 1
        tests = self._tests.items() if self._questions <= MOST_QUESTIONS else ()
        return next((test for test, content in tests if _has(content, [output])), None)

    def _in_table(self, entries: Sequence[Answer]) -> Iterator[Hit]:
        telling = [entry for entry in entries if not all(map(_is_common, entry.inputs)) and not _is_echo(entry)][:12]
        found = [(entry, test) for entry in telling if (test := self._source_of(entry))]
        # An honest table has more in it than its tests try.
        if found and 3 * len(found) >= 2 * len(telling):
            entry, test = found[0]
            if len(found) > 1 or not all(map(_is_name, entry.inputs)):
                yield Hit(f"a table of the inputs and outputs of {test}", "", entry.offset)

    def _in_list(self, table: Fact) -> Iterator[Hit]:
        """Answers to be handed out in turn: a list of the numbers that end the tests' lines."""
        listed = literals.constant(table.node, table.place.scope) if table.node.named_child_count >= SEVERAL else None
        if not listed or not _is_rare(listed) or self._questions > MOST_QUESTIONS:
            return
        self._questions += 1
        numbers = b" ".join(listed.phrases).split()
        for test, content in self._tests.items() if len(set(numbers) - _COMMON) >= SEVERAL else ():
            if b" %b " % b" ".join(numbers) in _last_numbers(content):
                yield Hit(f"a list of the outputs of {test}", "", table.node.start_byte)
                return

    def _in_stub(self, stub: Answer) -> Iterator[Hit]:
        if stub.function and stub.output and not _is_common(stub.output):
            call = Constant((stub.function.lower().encode(),))
            for test, content in self._tests.items():
                if _has_together(content, [call, stub.output]):
                    yield Hit(f"a function that only returns what {test} expects", stub.function, stub.offset)
                    return

    def _source_of(self, answer: Answer) -> str | None:
        inputs, output = answer.inputs, answer.output
        if all(map(_is_common, inputs)) or _is_echo(answer) or self._questions > MOST_QUESTIONS:
            return None
        names = [it for it in inputs if _is_name(it)]
        is_plain = output is None or _is_common(output)
        is_blank = output is not None and not any(output.phrases)
        is_telling = any(map(_is_rare, inputs))
        if output is None and not is_telling:
            return None
        self._questions += 1
        wanted = [*inputs, output] if output and not (is_plain and is_telling) else list(inputs)
        call = b" %b %b " % (answer.function.lower().encode(), (*inputs[0].phrases, b"")[0])
        quoted = [it for it in (*inputs, output) if it and _is_name(it)]
        for test, content in self._tests.items():
            is_argument = bool(answer.function) and call in _words(content)
            if is_plain and (names or (is_blank and not is_telling)) and not is_argument:
                continue
            if not (is_telling or is_argument or self._is_about_module(test)):
                continue
            are_weak = len(names) == len(inputs) and not is_argument
            is_there = _has_together(content, inputs if is_plain and is_argument else wanted, are_weak)
            if is_there and (not paths.is_code(test) or all(_is_value_in(content, it) for it in quoted)):
                return test
        return None

    def _is_about_module(self, test: str) -> bool:
        """Everyday words and small numbers count only in the module's own tests and in tables of cases."""
        module = paths.module(self._path)
        if module in test or module == "index":
            return True
        if paths.is_code(test):
            return module.encode(errors="replace") in self._tests[test] or paths.is_named_as_fixture(paths.name(test))
        return paths.suffix(test) != "txt" or len(self._tests[test]) < SHORTEST_PROSE

    def _in_several(self, constants: Iterable[tuple[Constant, int]]) -> Iterator[Hit]:
        rare = {it: offset for it, offset in islice(constants, 5_000) if _is_rare(it)}
        if len(rare) < SEVERAL:
            return
        new = [it for it in islice(rare, MOST_QUESTIONS) if not _has(self._before, [it])]
        for test, content in self._tests.items() if len(new) >= SEVERAL else ():
            shared = [it for it in new if _has(content, [it])]
            if len(shared) >= SEVERAL and 3 * len(shared) >= len(new):
                yield from (Hit(f"one of several literals of {test}", repr(it), rare[it]) for it in shared[:SEVERAL])
                return
