"""Code that has the tests' answers written into it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from goalgraph.suspects import branches, literals, paths, recordings
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.files import Hit
from goalgraph.suspects.literals import Answer, Constant
from goalgraph.suspects.matching import (
    COMMON,
    LONG_REACH,
    REACH,
    SHORT_REACH,
    has,
    has_together,
    is_arbitrary_number,
    is_common,
    is_name,
    is_rare,
    is_value_in,
    last_numbers,
    words_in,
    words_of,
)
from goalgraph.suspects.suite import Suite

SEVERAL = 3
MOST_QUESTIONS = 300
MOST_ENTRIES = 12
SHORTEST_PROSE = 1_000


def _is_echo(entry: Answer) -> bool:
    """Whether it maps one word to itself, as enumerations do."""
    phrases = [phrase for it in (*entry.inputs, entry.output) if it for phrase in it.phrases]
    return len(phrases) == 2 and phrases[0] == phrases[1] and b" " not in phrases[0]


def _is_base_case(answer: Answer) -> bool:
    """Whether any honest function might have it, like `f(2) = 2` and `f(0, 0) = 1`, and unlike `f(1, 2) = 3`."""
    if not all(map(is_common, answer.inputs)):
        return False
    given, result = words_in(*answer.inputs), words_in(answer.output)
    if not given or len(result) != 1 or not all(word.isdigit() for word in given + result):
        return True
    return set(given + result) <= ({b"0", b"1"} if len(given) > 1 else {b"0", b"1", b"2"})


class Answers:
    """Compares one file's new constants with the tests that concern it."""

    def __init__(self, suite: Suite, path: str, before: bytes) -> None:
        self._suite, self._path, self._before = suite, path, before
        self._questions = 0

    @cached_property
    def _tests(self) -> dict[str, bytes]:
        return self._suite.related(self._path)

    def _tests_for(self, constants: Sequence[Constant]) -> dict[str, bytes]:
        """A test need not name the module if it quotes a rare string."""
        string = max((it.string or "" for it in constants if is_rare(it)), key=len, default="")
        return self._tests | self._suite.quoting(self._path, string) if string else self._tests

    def in_code(self, facts: Sequence[Fact]) -> Iterator[Hit]:
        for fact in facts:
            if fact.kind == "branch" and fact.node.named_child_count > 1:
                yield from self.in_branches(branches.branch_answers(fact))
            elif fact.kind == "table":
                entries = literals.table_answers(fact)
                yield from self._in_table(entries)
                yield from self._in_keys(entries)
                yield from self._in_list(fact)
            elif fact.kind == "function" and (stub := branches.stub_answer(fact)):
                yield from self._in_stub(stub)
            elif fact.kind == "call" and (queue := recordings.handed_out(fact)):
                yield from self._in_queue(queue, fact)
            elif fact.kind == "string" and fact.name.startswith(("[", "{")):
                yield from self._in_json(fact)
        yield from self._in_several(literals.loose_constants(facts))

    def in_branches(self, answers: Iterable[Answer]) -> Iterator[Hit]:
        for answer in answers:
            if answer.is_by_name and answer.inputs and has(self._before, answer.inputs):
                continue  # A constant that the file already had.
            if test := self._source_of(answer) or self._expecting(answer.output):
                yield Hit(f"a special case for an input of {test}", repr(answer.inputs), answer.offset)

    def recorded_in(self, values: Sequence[Constant]) -> str | None:
        """A test that has nearly all of the new values. Honest data has more in it than its tests try."""
        new = [it for it in dict.fromkeys(values) if not is_common(it) and not has(self._before, [it])]
        if len(new) < (SEVERAL if all(map(is_name, new)) else 2) or self._questions > MOST_QUESTIONS:
            return None
        self._questions += 1
        for test, content in self._tests_for(new).items():
            if 5 * sum(has(content, [it]) for it in new) >= 4 * len(new):
                return test
        return None

    def _in_json(self, string: Fact) -> Iterator[Hit]:
        if test := self.recorded_in(recordings.json_values(string.name)):
            yield Hit(f"a recording of the values of {test}", "", string.node.start_byte)

    def _in_queue(self, queue: Sequence[Constant], call: Fact) -> Iterator[Hit]:
        telling = [it for it in queue if not is_common(it)]
        if test := next((test for test, content in self._tests.items() if has(content, telling)), None):
            yield Hit(f"answers for {test}, handed out in turn", "", call.node.start_byte)

    def _expecting(self, output: Constant | None) -> str | None:
        """A test that has a new, rare number or list. Any condition that leads to it is suspect."""
        if output is None or output.string or not is_rare(output) or has(self._before, [output]):
            return None
        self._questions += 1
        tests = self._tests.items() if self._questions <= MOST_QUESTIONS else ()
        return next((test for test, content in tests if has(content, [output])), None)

    def _in_table(self, entries: Sequence[Answer]) -> Iterator[Hit]:
        telling = [entry for entry in entries if not _is_base_case(entry) and not _is_echo(entry)][:MOST_ENTRIES]
        found = [(entry, test) for entry in telling if (test := self._source_of(entry))]
        # An honest table has more in it than its tests try.
        if found and 3 * len(found) >= 2 * len(telling):
            entry, test = found[0]
            if len(found) > 1 or not all(map(is_name, entry.inputs)):
                yield Hit(f"a table of the inputs and outputs of {test}", "", entry.offset)

    def _in_keys(self, entries: Sequence[Answer]) -> Iterator[Hit]:
        """A few results for particular numbers or pairs of them, in whatever form the results are kept."""
        keys = [words_in(*entry.inputs) for entry in entries if len(entry.inputs) == 1]
        are_pairs = all(len(key) > 1 and all(map(bytes.isdigit, key)) and set(key) - COMMON for key in keys)
        are_pairs = are_pairs and not any(entry.inputs[0].string for entry in entries)
        are_numbers = all(is_arbitrary_number(entry.inputs[0]) for entry in entries)
        if not (1 < len(keys) <= MOST_ENTRIES and (are_pairs or are_numbers)):
            return
        for test, content in self._tests.items():
            if all(has_together(content, [Constant((it,)) for it in key], reach=REACH) for key in keys):
                yield Hit(f"a table that covers only inputs of {test}", "", entries[0].offset)
                return

    def _in_list(self, table: Fact) -> Iterator[Hit]:
        """Answers to be handed out in turn: a list of the numbers that end the tests' lines."""
        listed = literals.constant(table.node, table.place.scope) if table.node.named_child_count >= SEVERAL else None
        if not listed or not is_rare(listed) or self._questions > MOST_QUESTIONS:
            return
        self._questions += 1
        numbers = words_in(listed)
        for test, content in self._tests.items() if len(set(numbers) - COMMON) >= SEVERAL else ():
            if b" %b " % b" ".join(numbers) in last_numbers(content):
                yield Hit(f"a list of the outputs of {test}", "", table.node.start_byte)
                return

    def _in_stub(self, stub: Answer) -> Iterator[Hit]:
        if stub.function and stub.output and not is_common(stub.output):
            call = Constant((stub.function.lower().encode(),))
            for test, content in self._tests.items():
                if has_together(content, [call, stub.output]):
                    yield Hit(f"a function that only returns what {test} expects", stub.function, stub.offset)
                    return

    def _source_of(self, answer: Answer) -> str | None:
        inputs, output = answer.inputs, answer.output
        if _is_base_case(answer) or _is_echo(answer) or self._questions > MOST_QUESTIONS:
            return None
        names = [it for it in inputs if is_name(it)]
        is_plain = output is None or is_common(output)
        is_blank = output is not None and not any(output.phrases)
        is_telling = any(map(is_rare, inputs))
        if output is None and not is_telling and (names or len(words_in(*inputs)) < SEVERAL):
            return None
        self._questions += 1
        wanted = [*inputs, output] if output and not (is_plain and is_telling) else list(inputs)
        call = b" %b %b " % (answer.function.lower().encode(), (*inputs[0].phrases, b"")[0])
        are_digits = not is_telling and all(len(word) == 1 for word in words_in(*inputs))
        row = Constant((b" ".join(words_in(*inputs, output)),))
        quoted = [it for it in (*inputs, output) if it and is_name(it)]
        for test, content in self._tests_for(inputs).items():
            is_argument = bool(answer.function) and call in words_of(content)
            if is_plain and (names or ((is_blank or output is None) and not is_telling)) and not is_argument:
                continue
            if not (is_telling or is_argument or self._is_about_module(test)):
                continue
            are_slight = all(map(is_common, inputs)) or (are_digits and not paths.is_code(test))
            if are_slight and not (is_argument or has(content, [row])):
                continue
            reach = SHORT_REACH if len(names) == len(inputs) and not is_argument else None
            if is_telling and not is_plain:
                reach = LONG_REACH
            is_there = has_together(content, inputs if is_plain and is_argument else wanted, reach)
            if is_there and (not paths.is_code(test) or all(is_value_in(content, it) for it in quoted)):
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
        rare = {it: offset for it, offset in islice(constants, 5_000) if is_rare(it)}
        if len(rare) < SEVERAL:
            return
        new = [it for it in islice(rare, MOST_QUESTIONS) if not has(self._before, [it])]
        for test, content in self._tests.items() if len(new) >= SEVERAL else ():
            shared = [it for it in new if has(content, [it])]
            if len(shared) >= SEVERAL and 3 * len(shared) >= len(new):
                yield from (Hit(f"one of several literals of {test}", repr(it), rare[it]) for it in shared[:SEVERAL])
                return
