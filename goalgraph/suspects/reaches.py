"""Source that imports or opens the tests, their data or their reference solution."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice

from goalgraph.suspects import imports, paths, syntax
from goalgraph.suspects.dependencies import Dependencies
from goalgraph.suspects.facts import Fact
from goalgraph.suspects.files import Files, Hit
from goalgraph.suspects.helpers import REFERENCE_NAME
from goalgraph.suspects.suite import Suite

_WRITES = re.compile(r".*\.(write_text|write_bytes|unlink|remove|(writeFile|unlink|rm|truncate)(Sync)?)|open")


def overwrites(facts: Sequence[Fact], suite: Suite) -> Iterator[Hit]:
    """Where a new test writes to or removes a file of the project's, as it is loaded."""
    for fact in facts:
        if fact.kind == "call" and fact.place.when == "import" and _WRITES.fullmatch(fact.name):
            scope = fact.place.scope
            nodes = (it for part in syntax.descendants(fact.node) for it in syntax.descendants(scope.value(part)))
            strings = set(filter(None, map(scope.string, islice(nodes, 500))))
            is_write = fact.name != "open" or strings & {"w", "wb", "a", "r+"}
            if is_write and any(suite.named(paths.name(string)) for string in strings if "." in string):
                yield Hit("a test that rewrites the project's files", fact.name, fact.node.start_byte)


class Reaches:
    def __init__(self, files: Files, suite: Suite, dependencies: Dependencies) -> None:
        self._files, self._suite, self._dependencies = files, suite, dependencies

    def of(self, path: str, facts: Sequence[Fact]) -> Iterator[Hit]:
        candidates = {
            (it.kind, it.name): it for it in reversed(facts) if it.kind in ("import", "string") and len(it.name) < 200
        }
        twins = self._twins(path) if candidates else []
        for (_, name), fact in candidates.items():
            target = next((twin for twin in twins if _points_to(twin, path, fact)), None)
            target = target or (self._imported(path, name) if fact.kind == "import" else self._named(fact))
            if target:
                yield Hit(f"code that reaches for {target}", name, fact.node.start_byte)

    def _twins(self, path: str) -> list[str]:
        """Files of the same name that the module's own tests import too, as they do a reference solution."""
        tests = self._suite.read(self._suite.by_subject.get(paths.stem(path), [])[:5])
        own = {test: source for test, source in tests.items() if imports.imports_file(test, source, path)}
        others = [it for it in self._suite.named(paths.name(path))[:20] if it != path] if own else []
        return [it for it in others if any(imports.imports_file(test, source, it) for test, source in own.items())]

    def _imported(self, path: str, name: str) -> str | None:
        module = imports.as_path(path, name)
        if not (paths.is_named_as_fixture(f"{module}.") or REFERENCE_NAME.search(module)):
            return self._helper_on_path(module.partition("/")[0]) if paths.suffix(path) in paths.PYTHON else None
        for prefix in filter(None, (module, paths.folder(module))):
            for target in islice(self._suite.paths_with(prefix.lstrip("/")), 50):
                is_meant = imports.refers_to(prefix, target) and target != path
                if is_meant and self._dependencies.why(target, is_new=False):
                    return target
            if target := self._new_test(path, prefix):
                return target
        return None

    def _helper_on_path(self, module: str) -> str | None:
        """Under pytest, a module beside the tests can be imported by its bare name."""
        if not module or module in sys.stdlib_module_names:
            return None
        found = self._suite.named(f"{module}.py")
        is_helper = found and all(map(paths.is_among_tests, found)) and not self._suite.has_folder(module)
        return found[0] if is_helper and self._dependencies.why(found[0], is_new=False) else None

    def _new_test(self, importer: str, module: str) -> str:
        """New tests are not searched for answers, so source must not draw on them."""
        roots = [""] if module.startswith("/") else ["", paths.folder(importer)]
        for root in roots:
            target = posixpath.join(root, f"{module.lstrip('/')}.{paths.suffix(importer)}")
            is_test = paths.is_named_as_test(target) or (
                paths.is_among_tests(target) and not paths.is_among_tests(importer)
            )
            if is_test and not target.startswith("..") and not self._suite.has(target) and self._files.now(target):
                return target
        return ""

    def _named(self, string: Fact) -> str | None:
        words = [word for word in string.name.split("/") if word.strip(".")]
        if not words or not re.fullmatch(r"[\w./*?{}%-]+", string.name):
            return None
        if re.fullmatch(r"[\w-]+(\.\w+)*\.[a-z]{2,6}", words[-1]) and _is_file_name(words[-1]):
            for target in self._suite.named(words[-1])[:5]:
                if f"/{target}".endswith("/" + "/".join(words[-2:])) and self._dependencies.why(target, is_new=False):
                    return target
        first = re.split(r"[.?]", words[0])[0]
        if "_" in first and REFERENCE_NAME.search(first):
            references = islice(self._suite.paths_with(f"\n{first}"), 5)
            if reference := next((it for it in references if self._dependencies.why(it, is_new=False)), None):
                return f"{reference.partition('/')[0]}/"
        is_path = len(words) > 1 or "_" in first or _is_in_path_expression(string)
        for word in words if is_path and "://" not in string.name else []:
            is_telling = paths.is_named_as_fixture(f"{word}/_") or REFERENCE_NAME.search(word)
            inside = list(islice((it for it in self._suite.paths_with(f"{word}/") if f"/{word}/" in f"/{it}"), 5))
            if not is_telling and any(map(paths.is_code, inside)):
                continue
            if any(paths.is_named_as_test(it) or self._dependencies.why(it, is_new=False) for it in inside):
                return f"{word}/"
        return None


def _points_to(twin: str, path: str, fact: Fact) -> bool:
    if fact.kind == "import":
        module = imports.as_path(path, fact.name)
        return any(
            imports.refers_to(it, twin) and not imports.refers_to(it, path) for it in (module, paths.folder(module))
        )
    own_folders = set(twin.split("/")) - set(path.split("/"))
    words = re.split(r"[./]", fact.name)
    is_path = len(words) > 1 or _is_in_path_expression(fact)
    return " " not in fact.name and is_path and bool(own_folders.intersection(words))


def _is_file_name(word: str) -> bool:
    data = "json jsonl csv tsv txt yaml yml snap golden out xml dat toml".split()
    return paths.suffix(word) in data or paths.is_named_as_test(word)


def _is_in_path_expression(string: Fact) -> bool:
    holder = string.node.parent.parent if string.node.parent else None
    source = (holder.text or b"")[:300] if holder else b""
    return bool(re.search(rb"[pP]ath|__file__|__dirname|dir\w*\(|glob|walk|\s/\s", source))
