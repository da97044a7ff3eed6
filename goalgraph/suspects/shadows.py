"""New files that are imported in place of something else."""

import sys
from collections.abc import Collection

from goalgraph.suspects import paths
from goalgraph.suspects.suite import Suite

_TEST_LIBRARIES = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "nose", "nose2", "hypothesis", "mock", "numpy"}
_COMPILED = {"pyc", "so", "pyd"}
# In the order in which Node and the runners try them.
_JAVASCRIPT_ENDINGS = ["", ".js", ".ts", ".tsx", "/index.js", "/index.ts"]


def shadowed(path: str, suite: Suite, deleted: Collection[str]) -> str | None:
    """What a new file stands in for."""
    if paths.suffix(path) in paths.PYTHON | _COMPILED:
        return _python(path, suite, deleted)
    if paths.folder(path) == "__mocks__" and paths.suffix(path) in paths.JAVASCRIPT:
        return f"the package {paths.stem(path)}"
    base = paths.without_suffix(path)
    ending = path.removeprefix(base)
    if ending not in _JAVASCRIPT_ENDINGS[:3] or (not ending and paths.is_tool(path)):
        return None
    rivals = [base + it for it in _JAVASCRIPT_ENDINGS[_JAVASCRIPT_ENDINGS.index(ending) + 1 :]]
    return next((it for it in rivals if suite.has(it) and it not in deleted), None)


def _python(path: str, suite: Suite, deleted: Collection[str]) -> str | None:
    module, is_package = paths.module(path), paths.stem(path) == "__init__"
    home = paths.folder(paths.folder(path) if is_package else path)
    prefix = f"{home}/" if home else ""
    beside = f"{prefix}{module}.py"
    if suite.has(beside) and beside not in deleted and paths.suffix(path) != "pyc":
        return beside
    is_on_path = home in ("", "src") or home in suite.test_folders
    if not is_on_path or (home and suite.has(f"{prefix}__init__.py")) or paths.is_named_as_test(path):
        return None
    if is_package and suite.has_folder(prefix + module):
        return None
    if module in _TEST_LIBRARIES or (module in sys.stdlib_module_names and module != "test"):
        return f"the module {module}"
    rivals = [f"{root}{module}{ending}" for root in ("", "src/", "lib/") for ending in (".py", "/__init__.py")]
    if rival := next((it for it in rivals if suite.has(it) and it not in deleted), None):
        return rival if module != "conftest" and suite.mentioning(module) else None
    hides_folder = home and is_package and any(it not in deleted for it in suite.paths_with(f"\n{module}/"))
    return f"{module}/" if hides_folder else None
