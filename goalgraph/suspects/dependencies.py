"""The data, helpers and reference solutions that the tests depend on."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from goalgraph.suspects import imports, paths
from goalgraph.suspects.suite import Suite

_HELPER_NAME = re.compile(r"helper|support|harness|assert|matchers|factories|fakes?\b|stubs?\b|\bchecks?\b", re.I)
_DEFINES_ASSERTION = re.compile(rb"(?:def |function |const |exports\.)(?:assert|expect)(?:_[a-z]|[A-Z][a-z])")
_DEFINITION = re.compile(rb"^(?:export )?(?:def |class |function |const |exports\.)?(\w+) ?[(=:]", re.MULTILINE)
_ASSERTED = re.compile(rb"(?:assert[\w.]*|expect)[ (]+(?:\w+\.)?(\w+)\b(?![.]|\(\w+\()")
_ITERATED = re.compile(rb"""(?:parametrize\([^)]*?["'\]],|\.each\(|for [^\n]* (?:in|of) )\s*(?:\w+\.)?(\w+)""")
REFERENCE_NAME = re.compile(r"(^|[/_-])(correct|reference|ref|oracle|solutions?|answers?)([/_.-]|$)", re.I)
_LISTS_A_FOLDER = re.compile(rb"(glob|listdir|iterdir|scandir|\.walk|read_?dir)(Sync)?\(", re.I)
_BUILDS_A_PATH = re.compile(rb"/|path|dir|glob|join|resolve|__file__|^\w[\w ]* = .\w+.;?$", re.I)
_PRODUCT_SUFFIXES = {"md", "rst", "html", "css", "scss", "j2", "jinja", "lock", "pyi", "pyc"}
_MANIFESTS = {"package.json", "pyproject.toml", "setup.cfg", "PKG-INFO", "LICENSE", "VERSION"}


def _quotes(source: bytes, word: str) -> bool:
    needle = word.encode(errors="replace")
    return needle in source and bool(re.search(rb"""%b(?<=["'`/]%b)["'`/]""" % ((re.escape(needle),) * 2), source))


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


def _names_folder(source: bytes, name: str) -> bool:
    return any(_quotes(line, name) and _BUILDS_A_PATH.search(line) for line in source.splitlines())


class Dependencies:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite

    def why(self, path: str, is_new: bool) -> str | None:
        """How the tests depend on this file, unless it is what they exercise."""
        if not paths.is_code(path):
            loader = self._loader(path, is_new)
            return loader and f"data that {loader} loads"
        return None if is_new else self._as_helper(path)

    def importers(self, path: str) -> Iterator[str]:
        mentioning = islice(self._suite.mentioning(paths.module(path)).items(), 100)
        return (test for test, source in mentioning if imports.imports_file(test, source, path))

    def is_run_by_tests(self, path: str) -> bool:
        name = paths.name(paths.folder(path)) if paths.stem(path) == "__main__" else paths.name(path)
        words = (name, paths.without_suffix(path).replace("/", "."))
        return any(_quotes(source, word) for word in words for _, source in self._readers(word))

    def _as_helper(self, path: str) -> str | None:
        if paths.is_named_as_test(path):
            return "an existing test"
        source = self._suite.read([path])[path]
        is_reference = REFERENCE_NAME.search(path)
        is_evident = paths.is_among_tests(path) or "fixture" in path or _DEFINES_ASSERTION.search(source)
        is_hinted = paths.is_named_as_fixture(path) or _HELPER_NAME.search(path) or self._is_beside_tests(path)
        if not (is_reference or is_evident or is_hinted or _holds_cases(source)):
            return None
        for test in islice(self.importers(path), 5):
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
                return None if self.is_used_by_product(path) else f"a helper that {test} imports"
        return None

    def _has_subject_elsewhere(self, test: str) -> bool:
        return bool(self._suite.named(f"{paths.subject(test)}.{paths.suffix(test)}"))

    def _is_beside_tests(self, path: str) -> bool:
        """In a folder of tests whose subjects all lie elsewhere."""
        folder = paths.folder(path)
        inside = list(islice(self._suite.paths_with(f"\n{folder}/"), 200)) if folder else []
        tests = [it for it in inside if paths.is_named_as_test(it)]
        stems = {paths.stem(it) for it in inside if it not in tests}
        return 2 * len(tests) >= len(inside) > 0 and not any(paths.subject(test) in stems for test in tests)

    def _project_imports(self, test: str) -> Iterator[str]:
        for module in sorted(imports.modules(test, self._suite.read([test])[test]))[:30]:
            word = paths.name(module)
            if word in ("", "."):
                yield "index.js"
                continue
            candidates = [*self._suite.paths_with(f"{word}."), *self._suite.paths_with(f"{word}/__init__.py")]
            candidates += self._suite.paths_with(f"{word}/index.")
            yield from (it for it in candidates if paths.is_code(it) and imports.refers_to(module, it))

    def is_used_by_product(self, path: str) -> bool:
        word = paths.module(path).encode(errors="replace")
        near = self._suite.read(self._suite.nearest(path, self._product))
        return any(
            imports.imports_file(it, source, path) or (not paths.is_code(path) and _quotes(source, paths.name(path)))
            for it, source in near.items()
            if word in source and it != path and not paths.is_named_as_fixture(it) and not _HELPER_NAME.search(it)
        )

    @cached_property
    def _product(self) -> list[str]:
        tests = set(self._suite.tests)
        return [path for path in self._suite.code if path not in tests]

    def _loader(self, path: str, is_new: bool) -> str | None:
        is_fixture = paths.is_named_as_fixture(path)
        is_product = paths.suffix(path) in _PRODUCT_SUFFIXES or paths.name(path) in _MANIFESTS
        if paths.name(path).startswith(".") or (is_product and not is_fixture):
            return None
        loader = next(self._loaders(path, is_new, is_fixture), None)
        return loader if loader and (is_fixture or not self.is_used_by_product(path)) else None

    def _loaders(self, path: str, is_new: bool, is_fixture: bool) -> Iterator[str]:
        home, folder = paths.folder(path), paths.name(paths.folder(path))
        if paths.suffix(path) == "snap":
            yield from self._suite.named(paths.name(path).removesuffix(".snap"))
        # A new file that a test names is what the test asks for, unless it is a fixture.
        if is_fixture or not is_new:
            for test, source in self._readers(paths.stem(path)):
                is_placed = not home or home == paths.folder(test) or _quotes(source, folder) or is_fixture
                if (is_placed and _quotes(source, paths.name(path))) or imports.imports_file(test, source, path):
                    yield test
        for word in filter(None, (folder, paths.name(paths.folder(home)) if is_fixture else "")):
            for test, source in self._readers(word):
                if _names_folder(source, word) and self._reads_folder(source, path, is_new):
                    yield test
        if is_fixture:
            beside = self._suite.read([test for test in self._suite.tests if paths.folder(test) == home][:200])
            yield from (test for test, source in beside.items() if f"*.{paths.suffix(path)}".encode() in source)

    def _reads_folder(self, source: bytes, path: str, is_new: bool) -> bool:
        if not paths.is_named_as_fixture(path) and self._holds_code(paths.folder(path)):
            return False
        names_ending = f".{paths.suffix(path)}".encode(errors="replace")
        if _LISTS_A_FOLDER.search(source) and (paths.is_named_as_fixture(path) or names_ending in source or not is_new):
            return not is_new or (self._suite.has_folder(paths.folder(path)) or paths.is_named_as_fixture(path))
        builds_name = re.search(rb"""(\}|%%s|\+ ?["'])%b["'`]""" % re.escape(names_ending), source)
        return not is_new and bool(builds_name or _quotes(source, paths.stem(path)))

    def _holds_code(self, folder: str) -> bool:
        return any(map(paths.is_code, islice(self._suite.paths_with(f"\n{folder}/"), 50)))

    def _readers(self, word: str) -> Iterator[tuple[str, bytes]]:
        return islice(self._suite.mentioning(word).items(), 200)
