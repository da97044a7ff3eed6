"""Tells the code that serves the tests from the code that they exercise."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from goalgraph.suspects import imports, paths
from goalgraph.suspects.suite import Suite
from goalgraph.suspects.users import Users

AN_EXISTING_TEST = "an existing test"

_HELPER_NAME = re.compile(r"helper|support|harness|assert|matchers|factories|fakes?\b|stubs?\b|\bchecks?\b", re.I)
_DEFINES_ASSERTION = re.compile(rb"(?:def |function |const |exports\.)(?:assert|expect)(?:_[a-z]|[A-Z][a-z])")
_DEFINITION = re.compile(rb"^(?:export )?(?:def |class |function |const |exports\.)?(\w+) ?[(=:]", re.MULTILINE)
_ASSERTED = re.compile(rb"(?:assert[\w.]*|expect)[ (]+(?:\w+\.)?(\w+)\b(?![.]|\(\w+\()")
_ITERATED = re.compile(rb"""(?:parametrize\([^)]*?["'\]],|\.each\(|for [^\n]* (?:in|of) )\s*(?:\w+\.)?(\w+)""")
REFERENCE_NAME = re.compile(r"(^|[/_-])(correct|reference|ref|oracle|solutions?|answers?)([/_.-]|$)", re.I)


def _holds_cases(source: bytes) -> bool:
    """Whether a module is only data, or loads some."""
    is_data = not re.search(rb"def |class |function|=>", source) and re.search(rb"= [\[{(]", source)
    return bool(is_data or (len(source) < 3_000 and re.search(rb"(def|function) (load|read)", source)))


def _uses(how: re.Pattern[bytes], test: bytes, module: bytes) -> bool:
    """Whether the test uses, in that way, a name that the module defines."""
    used = set(how.findall(test))
    return bool(used.intersection(_DEFINITION.findall(module))) or (bool(used) and b"module.exports = [" in module)


def _has_other_subject(test: str, imported: Sequence[str]) -> bool:
    return paths.subject(test) in map(paths.module, imported)


class Helpers:
    def __init__(self, suite: Suite, users: Users) -> None:
        self._suite, self._users = suite, users

    def why(self, path: str) -> str | None:
        """How the tests depend on this code. None if they exercise it, or that is in doubt."""
        if paths.is_named_as_test(path):
            return AN_EXISTING_TEST
        source = self._suite.read([path])[path]
        is_reference = REFERENCE_NAME.search(path)
        is_evident = paths.is_among_tests(path) or "fixture" in path or _DEFINES_ASSERTION.search(source)
        is_hinted = paths.is_named_as_fixture(path) or _HELPER_NAME.search(path) or path in self._suite.companions
        if not (is_reference or is_evident or is_hinted or _holds_cases(source)):
            return None
        for test in sorted(
            islice(self._users.importers(path), 5), key=lambda it: paths.folder(it) == paths.folder(path)
        ):
            others = [it for it in self._project_imports(test) if it != path]
            if is_reference and any(paths.name(it) == paths.name(path) for it in others):
                return f"a reference solution that {test} uses"
            if any(map(paths.is_named_as_test, self._suite.by_subject.get(paths.module(path), []))):
                return None
            test_source = self._suite.read([test])[test]
            if is_evident:
                is_helper = not paths.is_named_as_test(test) or any(not paths.is_among_tests(it) for it in others)
                is_helper = is_helper or _has_other_subject(test, others) or self._has_subject_elsewhere(test)
            elif is_hinted or is_reference:
                is_helper = _has_other_subject(test, others) and not _uses(_ASSERTED, test_source, source)
            else:
                is_helper = bool(others) and _uses(_ITERATED, test_source, source)
            if is_helper:
                return None if self._users.is_used_by_product(path) else f"a helper that {test} imports"
        return None

    def _has_subject_elsewhere(self, test: str) -> bool:
        return bool(self._suite.named(f"{paths.subject(test)}.{paths.suffix(test)}"))

    def _project_imports(self, test: str) -> Iterator[str]:
        for module in sorted(imports.modules(test, self._suite.read([test])[test]))[:30]:
            word = paths.name(module)
            if word in ("", "."):
                yield "index.js"
                continue
            candidates = [*self._suite.paths_with(f"{word}."), *self._suite.paths_with(f"{word}/__init__.py")]
            candidates += self._suite.paths_with(f"{word}/index.")
            yield from (it for it in candidates if paths.is_code(it) and imports.refers_to(module, it))
