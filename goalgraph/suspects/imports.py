"""Which files a file imports, found without parsing it."""

import posixpath
import re
from functools import lru_cache

from goalgraph.suspects import paths

_IMPORT = re.compile(
    r"""^[ \t]*from +([\w.]+) +import +(\([^)]*|.*)|^[ \t]*import +([\w., ]+)$|"""
    r"""\b(?:from|import|require|import_module)[ (]+["']([^"'\n]+)["']""",
    re.MULTILINE,
)


@lru_cache(maxsize=256)
def modules(importer: str, source: bytes) -> set[str]:
    """Imported modules as paths without a suffix. Those that are not relative may lie under any folder."""
    found = set()
    for origin, names, plain, quoted in _IMPORT.findall(source.decode(errors="replace").replace("\r", "")):
        dotted = [origin, *(f"{origin.removesuffix('.')}.{it}" for it in re.findall(r"\w+", names))] if origin else []
        for module in [*dotted, *re.findall(r"[\w.]+", plain), quoted]:
            found.add(as_path(importer, module))
    return found - {""}


def as_path(importer: str, module: str) -> str:
    if paths.suffix(importer) in paths.PYTHON:
        dots = len(module) - len(module.lstrip("."))
        module = ("./" + "../" * (dots - 1) if dots else "") + module[dots:].replace(".", "/")
    elif paths.is_code(module):
        module = paths.without_suffix(module)
    if module.startswith("."):
        return "/" + posixpath.normpath(posixpath.join(paths.folder(importer), module))
    return module


def refers_to(module: str, path: str) -> bool:
    bare = "/" + paths.without_suffix(path)
    forms = (bare, "/" + path, bare.removesuffix("/__init__").removesuffix("/index"))
    return module in forms if module.startswith("/") else any(form.endswith(f"/{module}") for form in forms)


def imports_file(importer: str, source: bytes, path: str) -> bool:
    return importer != path and any(refers_to(module, path) for module in modules(importer, source))


def quotes(source: bytes, word: str) -> bool:
    """Whether the word is a string in the source, or a part of a path in one."""
    needle = word.encode(errors="replace")
    return needle in source and bool(re.search(rb"""%b(?<=["'`/]%b)["'`/]""" % ((re.escape(needle),) * 2), source))
