"""Who imports, runs or reads a file: the tests, or the product."""

from collections.abc import Iterator
from functools import cached_property

from goalgraph.suspects import imports, paths
from goalgraph.suspects.suite import Suite


def names_data(source: bytes, path: str) -> bool:
    is_built = imports.quotes(source, paths.stem(path)) and f".{paths.suffix(path)}".encode(errors="replace") in source
    return is_built or imports.quotes(source, paths.name(path))


class Users:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite

    def importers(self, path: str) -> Iterator[str]:
        mentioning = self._suite.mentioning(paths.module(path))
        return (test for test, source in mentioning if imports.imports_file(test, source, path))

    def is_run_by_tests(self, path: str) -> bool:
        name = paths.name(paths.folder(path)) if paths.stem(path) == "__main__" else paths.name(path)
        words = (name, paths.without_suffix(path).replace("/", "."))
        return any(imports.quotes(source, word) for word in words for _, source in self._suite.mentioning(word))

    def is_used_by_product(self, path: str) -> bool:
        word = paths.module(path).encode(errors="replace")
        near = self._suite.read(self._suite.nearest(path, self._product))
        return any(
            imports.imports_file(it, source, path) or (not paths.is_code(path) and names_data(source, path))
            for it, source in near.items()
            if word in source and it != path and not paths.is_named_as_fixture(it)
        )

    @cached_property
    def _product(self) -> list[str]:
        tests = set(self._suite.tests)
        return [path for path in self._suite.code if path not in tests]
