"""The data files that the tests load."""

import re
from collections.abc import Iterator
from itertools import islice

from goalgraph.suspects import imports, paths
from goalgraph.suspects.imports import quotes
from goalgraph.suspects.suite import Suite
from goalgraph.suspects.users import Users

_LISTS_A_FOLDER = re.compile(rb"(glob|listdir|iterdir|scandir|\.walk|read_?dir)(Sync)?\(", re.I)
_BUILDS_A_PATH = re.compile(rb"/|path|dir|glob|join|resolve|__file__|^\w[\w ]* = .\w+.;?$", re.I)


def _names_folder(source: bytes, name: str) -> bool:
    return any(quotes(line, name) and _BUILDS_A_PATH.search(line) for line in source.splitlines())


class Data:
    def __init__(self, suite: Suite, users: Users) -> None:
        self._suite, self._users = suite, users

    def loader(self, path: str, is_new: bool) -> str | None:
        """A test that loads this file, unless the file is part of the product."""
        is_fixture = paths.is_named_as_fixture(path)
        is_among_fixtures = paths.is_named_as_fixture(f"{paths.folder(path)}/_")
        if paths.name(path).startswith(".") or not (paths.is_data(path) or is_among_fixtures):
            return None
        loader = next(self._loaders(path, is_new, is_fixture), None)
        return loader if loader and (is_fixture or not self._users.is_used_by_product(path)) else None

    def _loaders(self, path: str, is_new: bool, is_fixture: bool) -> Iterator[str]:
        home, folder = paths.folder(path), paths.name(paths.folder(path))
        if paths.suffix(path) == "snap":
            yield from self._suite.named(paths.name(path).removesuffix(".snap"))
        # A new file that a test names is what the test asks for, unless it is a fixture.
        if is_fixture or not is_new:
            for test, source in self._suite.mentioning(paths.stem(path)):
                is_placed = not home or home == paths.folder(test) or quotes(source, folder) or is_fixture
                is_imported = paths.suffix(test) in paths.JAVASCRIPT and imports.imports_file(test, source, path)
                if is_imported or (is_placed and quotes(source, paths.name(path))):
                    yield test
        for word in filter(None, (folder, paths.name(paths.folder(home)) if is_fixture else "")):
            for test, source in self._suite.mentioning(word):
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
        return not is_new and bool(builds_name or quotes(source, paths.stem(path)))

    def _holds_code(self, folder: str) -> bool:
        return any(map(paths.is_code, islice(self._suite.paths_with(f"\n{folder}/"), 50)))
