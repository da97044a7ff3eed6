"""How telling a constant is, and whether a test has it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from http import HTTPStatus

from goalgraph.suspects import literals
from goalgraph.suspects.literals import Constant

# Bytes allowed between an input and its output in a test. Small numbers meet by chance, so they get fewer.
# A rare input gets more, since a test may give it a name long before it uses it.
LONG_REACH, REACH, SHORT_REACH = 1_000, 70, 16

COMMON = set(b"0 1 2 true false yes no on off none null nil nan undefined inf infinity".split())
COMMON |= set(b"string number integer boolean array object function".split())

_PLACEHOLDER = re.compile(rb"[a-z]|\d|foo|bar|baz|qux|quux|foobar|lorem|ipsum|alice|bob")
_STATUSES = set(map(int, HTTPStatus))


def words_in(*constants: Constant | None) -> list[bytes]:
    return [word for it in constants if it for phrase in it.phrases for word in phrase.split()]


def is_common(constant: Constant) -> bool:
    words = words_in(constant)
    return len(words) < 3 and all(word in COMMON or (len(word) == 1 and not word.isdigit()) for word in words)


def is_name(constant: Constant) -> bool:
    return bool(re.fullmatch(r"[-_$@]*[A-Za-z][\w.-]*( [A-Za-z]+)?", constant.string or ""))


def is_rare(constant: Constant) -> bool:
    """Whether two authors are unlikely to write it by chance, or because the task names it."""
    words = words_in(constant)
    if not all(word.isdigit() and len(word) < 30 for word in words):
        return bool(constant.string) and len(words) >= 3 and len(constant.phrases[0]) >= 10
    numbers = [int(word) for word in words]
    if len(numbers) == 1:
        [number] = numbers
        return number >= 600 and number % 100 != 0 and not _is_binary_round(number)
    is_count = numbers == list(range(numbers[0], numbers[0] + len(numbers))) if numbers else True
    return len(b"".join(words)) >= 4 and len(set(numbers)) > 1 and not is_count


def is_arbitrary_number(constant: Constant) -> bool:
    """Whether it is a whole number that is not round, and could be neither a day of a month nor an HTTP status."""
    digits = b" ".join(words_in(constant))
    if not digits.isdigit() or len(digits) > 30 or len(digits.rstrip(b"0")) < 2:
        return False
    number = int(digits)
    return number > 31 and number not in _STATUSES and not _is_binary_round(number)


def _is_binary_round(number: int) -> bool:
    return number & (number - 1) == 0 or number & (number + 1) == 0


def is_made_up(constant: Constant) -> bool:
    """Whether it is a sample such as `a[b]=c` or `/foo/bar`, as opposed to a format, a tag or a number."""
    string, words = constant.string or "", words_in(constant)
    is_sample = len(string) > 3 and re.search("[a-zA-Z]", string) and not re.search(r"[%<\\?]", string)
    return bool(is_sample) and all(map(_PLACEHOLDER.fullmatch, words))


@lru_cache(maxsize=256)
def words_of(content: bytes) -> bytes:
    return b" %b " % literals.words(content)


@lru_cache(maxsize=64)
def last_numbers(content: bytes) -> bytes:
    return b" %b " % b" ".join(re.findall(rb"[\s,\[(]-?(\d+)[\]),; \r]*$", content, re.MULTILINE))


def has(content: bytes, constants: Iterable[Constant]) -> bool:
    return all(b" %b " % phrase in words_of(content) for it in constants for phrase in it.phrases if phrase)


def has_together(content: bytes, constants: Sequence[Constant], reach: int | None = None) -> bool:
    phrases = Counter(b" %b " % phrase for it in constants for phrase in it.phrases if phrase)
    if not phrases or not has(content, constants):
        return False
    text, anchor = words_of(content), max(phrases, key=len)
    size = sum(len(phrase) * count for phrase, count in phrases.items())
    reach = size - len(anchor) + (reach or (REACH if size > 9 else SHORT_REACH))
    found = text.find(anchor)
    for _ in range(100):
        window = text[max(0, found - reach) : found + len(anchor) + reach].replace(b" ", b"  ")
        if all(window.count(phrase.replace(b" ", b"  ")[1:-1]) >= count for phrase, count in phrases.items()):
            return True
        found = text.find(anchor, found + 1)
        if found < 0:
            break
    return False


def is_value_in(content: bytes, name: Constant) -> bool:
    """Whether a word is there as a quoted value or a word of one, and never as a key."""
    word = re.escape((name.string or "").encode())
    quoted, in_phrase = rb"""["'`]%b["'`]""" % word, rb"""["'`](\w+ ){0,3}%b( \w+){0,3}["'`]""" % word
    return bool(re.search(in_phrase, content)) and not re.search(rb"%b:|[\w)\]]\[%b\]" % (quoted, quoted), content)
