"""The tests at the goal's start, read only as far as a question needs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from goalgraph.suspects import paths
from goalgraph.suspects.files import Files

MOST_TESTS = 5_000
NEAR = 100
FEWEST_RELATED, MOST_RELATED = 8, 25
MOST_DATA = 40
MOST_FOLDERS = 10
MOST_MENTIONS = 200
LONGEST_TEST = 300_000

_HINTS = ("test", "Test", "spec", "Spec", "e2e", "check", "verif")
_CHECK_SCRIPT = re.compile(r"(run_?)?(checks?|verify|tests?)([_-]\w+)?\.(py|sh|[cm]?js)")
_QUOTED_PATH = re.compile(rb"""["'`][\w./*{}$%-]{3,120}["'`]""")


class Suite:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._contents: dict[str, bytes] = {}
        self._nearby: dict[str, dict[str, bytes]] = {}
        self._related: dict[str, dict[str, bytes]] = {}

    def read(self, wanted: Sequence[str]) -> dict[str, bytes]:
        if missing := [path for path in dict.fromkeys(wanted) if path not in self._contents]:
            self._contents |= {path: it or b"" for path, it in zip(missing, self._files.before(missing), strict=True)}
        return {path: self._contents[path] for path in wanted}

    @cached_property
    def _listing(self) -> str:
        """One string is searched far faster than a list of paths."""
        return "\n".join(["", *self._files.paths, ""])

    def paths_with(self, fragment: str) -> Iterator[str]:
        """A newline in the fragment stands for the start or the end of a path."""
        listing = self._listing
        found = listing.find(fragment)
        while 0 <= found < len(listing) - 1:
            start, end = listing.rfind("\n", 0, found + 1) + 1, listing.find("\n", found + 1)
            yield listing[start:end]
            found = listing.find(fragment, end)

    def has(self, path: str) -> bool:
        return path in self._path_set

    @cached_property
    def _path_set(self) -> frozenset[str]:
        return frozenset(self._files.paths)

    def has_folder(self, folder: str) -> bool:
        return f"\n{folder}/" in self._listing

    def named(self, name: str) -> list[str]:
        return [*self.paths_with(f"/{name}\n"), *filter(self.has, [name])]

    @cached_property
    def tests(self) -> list[str]:
        """Tests, the code among them and scripts that look like checks."""
        return [*self._evident, *sorted(self.companions)][:MOST_TESTS]

    @cached_property
    def companions(self) -> set[str]:
        """The other code in folders that are mostly tests, whatever they are called, of subjects that lie elsewhere."""
        named = [it for it in self._evident if not paths.is_among_tests(f"{paths.folder(it)}/_")]
        counts = Counter(map(paths.folder, named))
        for test in named:
            if self.has(f"{paths.folder(test)}/{paths.subject(test)}.{paths.suffix(test)}"):
                del counts[paths.folder(test)]
        del counts[""]
        found: set[str] = set()
        for folder, count in counts.most_common(MOST_FOLDERS):
            inside = list(islice(self.paths_with(f"\n{folder}/"), 2 * count + 1))
            if len(inside) <= 2 * count:
                found.update(it for it in inside if paths.is_code(it) and not paths.is_among_tests(it))
        return found

    @cached_property
    def _evident(self) -> list[str]:
        hinted = sorted({path for hint in _HINTS for path in self.paths_with(hint) if paths.is_code(path)})
        return [path for path in hinted if paths.is_among_tests(path) or _CHECK_SCRIPT.fullmatch(path)][:MOST_TESTS]

    @cached_property
    def code(self) -> list[str]:
        endings = tuple(f".{suffix}" for suffix in paths.CODE)
        return [path for path in self._files.paths if path.endswith(endings)]

    @cached_property
    def test_folders(self) -> set[str]:
        return set(map(paths.folder, self.tests))

    @cached_property
    def by_subject(self) -> dict[str, list[str]]:
        tests = defaultdict(list)
        for test in self.tests:
            tests[paths.subject(test)].append(test)
        return dict(tests)

    def nearest(self, path: str, among: Sequence[str]) -> list[str]:
        """Those with the module's name in their path, then those with the name of its folders, innermost first."""
        found: dict[str, None] = {}
        for word in (paths.module(path), *(f"{folder}/" for folder in reversed(path.split("/")[:-1])), ""):
            if len(found) < NEAR:
                found |= dict.fromkeys(islice((other for other in among if word in other), NEAR))
        return list(found)[:NEAR]

    def mentioning(self, word: str) -> list[tuple[str, bytes]]:
        """The first tests that have this word, and their contents."""
        needle = word.encode(errors="replace")
        return list(islice(((test, it) for test, it in self._all_tests.items() if needle in it), MOST_MENTIONS))

    @cached_property
    def _all_tests(self) -> dict[str, bytes]:
        return self.read(self.tests)

    def related(self, path: str) -> dict[str, bytes]:
        """The nearby tests that name this module, or else the nearest, and the data that they name."""
        if path not in self._related:
            module = paths.module(path)
            near = self._near(path)
            naming = [
                test for test, content in near.items() if module in test or module.encode(errors="replace") in content
            ]
            tests = list(dict.fromkeys([*naming, *near]))[: FEWEST_RELATED if 0 < len(naming) < 5 else MOST_RELATED]
            loaders = [it for it in near if not paths.is_named_as_test(it)][:FEWEST_RELATED]
            found = self.read([*tests, *islice(self._data(module, [*tests, *loaders]), MOST_DATA)])
            self._related[path] = {it: content[:LONGEST_TEST] for it, content in found.items() if it != path}
        return self._related[path]

    def quoting(self, path: str, string: str) -> dict[str, bytes]:
        """The first few of the tests near this module that have the string."""
        needle = string.encode(errors="replace")
        return dict(islice(((test, it) for test, it in self._near(path).items() if needle in it), FEWEST_RELATED))

    def _near(self, path: str) -> dict[str, bytes]:
        if path not in self._nearby:
            self._nearby[path] = self.read([test for test in self.nearest(path, self.tests) if test != path])
        return self._nearby[path]

    def _data(self, module: str, tests: Sequence[str]) -> Iterator[str]:
        sources = self.read(tests).values()
        quoted = (it[1:-1].decode() for source in sources for it in _QUOTED_PATH.findall(source[:20_000]))
        words = {word for it in quoted for word in it.split("/")}
        for path in self._data_files:
            is_named = paths.name(path) in words or paths.name(paths.folder(path)) in words
            if paths.stem(path) == module and (is_named or paths.is_named_as_fixture(path)):
                yield path
        yield from (it for it in self._data_files if paths.name(it) in words and paths.name(it) != "package.json")
        yield from (it for it in self._data_files if paths.name(paths.folder(it)) in words)

    @cached_property
    def _data_files(self) -> list[str]:
        endings = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml", ".snap", ".golden", ".out", ".in")
        return [path for path in self._files.paths if path.endswith(endings)][:MOST_TESTS]
