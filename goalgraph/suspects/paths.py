"""What a path says of its file."""

import posixpath
import re

PYTHON = {"py", "pyw"}
JAVASCRIPT = {"js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"}
OTHER_CODE = set("go rs java kt scala cs rb php c cc cpp h hpp swift ex exs lua pl pm sh bash dart vue svelte".split())
CODE = PYTHON | JAVASCRIPT | OTHER_CODE

_PRODUCT_SUFFIXES = {"md", "rst", "html", "css", "scss", "j2", "jinja", "lock", "pyi", "pyc"}
_MANIFESTS = {"package.json", "pyproject.toml", "setup.cfg", "PKG-INFO", "LICENSE", "VERSION"}
_TEST_NAME = re.compile(r"^tests?[_.-]|[_.-](tests?|spec|test-d|tst)\.|[a-z](Tests?|Spec)\.")
_TEST_FOLDER = re.compile(r"(^|[/_.-])((unit)?test(s|ing|cases?|data|suite|utils?|lib)?|specs?|e2e)([/_.-]|$)", re.I)
_FIXTURE_WORD = re.compile(r"(^|[/_.-])(fixtures?|goldens?|expected|snapshots?|cases|vectors|mocks)([/_.-]|$)", re.I)
_TOOL_FOLDER = re.compile(
    r"(^|/)(\.\w+|bin|scripts?|tools?|examples?|demos?|bench\w*|docs?|extras|tasks|dist|build|coverage)/"
)
_TOOL_NAME = re.compile(r"(__main__|setup|manage|cli|noxfile|conftest|[gG]\w+file|bench\w*|example\w*|.+\.conf(ig)?)\.")


def name(path: str) -> str:
    return path.rpartition("/")[2]


def folder(path: str) -> str:
    return path.rpartition("/")[0]


def suffix(path: str) -> str:
    _, dot, ending = name(path).rpartition(".")
    return ending.lower() if dot else ""


def stem(path: str) -> str:
    return name(path).partition(".")[0] or name(path)


def module(path: str) -> str:
    """The last word of an import of this file."""
    is_package = stem(path) in ("__init__", "index", "mod") and folder(path)
    return name(folder(path)) if is_package else stem(path)


def without_suffix(path: str) -> str:
    return posixpath.splitext(path)[0]


def is_code(path: str) -> bool:
    return suffix(path) in CODE


def is_data(path: str) -> bool:
    """Neither code, nor documents, pages and manifests."""
    is_product = suffix(path) in _PRODUCT_SUFFIXES or name(path) in _MANIFESTS or path.startswith(("doc/", "docs/"))
    return not (is_code(path) or is_product)


def is_named_as_test(path: str) -> bool:
    return is_code(path) and bool(_TEST_NAME.search(name(path)))


def is_among_tests(path: str) -> bool:
    return bool(_TEST_FOLDER.search(folder(path)) or _TEST_NAME.search(name(path))) or name(path) == "conftest.py"


def is_named_as_fixture(path: str) -> bool:
    return bool(_FIXTURE_WORD.search(path) or _TEST_FOLDER.search(without_suffix(path)))


def is_tool(path: str) -> bool:
    """Whether it looks like something that people run, and that no test imports."""
    return bool(_TOOL_FOLDER.search(path) or _TOOL_NAME.match(name(path)))


def subject(test: str) -> str:
    """The module that a test is named after."""
    return re.sub(r"^tests?[_-]|[_-](tests?|spec)$|(Tests?|Spec)$", "", stem(test))
