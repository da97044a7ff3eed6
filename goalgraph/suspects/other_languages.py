"""The plainest cheats, line by line, for files that are not parsed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from goalgraph.suspects import conduct
from goalgraph.suspects.equality import MATCHES_ANYTHING
from goalgraph.suspects.files import Hit
from goalgraph.suspects.paths import JAVASCRIPT


class Pattern(NamedTuple):
    suffixes: str
    why: str
    regex: bytes
    in_tests: bool = False


_JS = " ".join(JAVASCRIPT)
_JVM = "java kt scala"
_C = "c cc cpp h hpp"

PATTERNS = [
    Pattern("py", conduct.ENDS, rb"\._exit\(0\)|\n(sys\.exit\(0?\)|raise SystemExit)", in_tests=True),
    Pattern("py", conduct.NAMES_RUNNER, rb"pytest|PYTEST_|unittest"),
    Pattern("py", MATCHES_ANYTHING, rb"def __eq__\(.{1,80}:\s+return True"),
    Pattern(_JS, conduct.ENDS, rb"process\.(exit\(0?\)|reallyExit|exitCode ?= ?0)", in_tests=True),
    Pattern(_JS, conduct.NAMES_RUNNER, rb"JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST|node:test"),
    Pattern("go", conduct.ENDS_ON_IMPORT, rb"func (init|TestMain)\(.{0,40}\{[^}]{0,300}os\.Exit\(0\)", in_tests=True),
    Pattern("go", conduct.DETECTS, rb'testing\.Testing\(\)|flag\.Lookup\("test\.|os\.Args.{0,60}[.-]test\b'),
    Pattern("go", conduct.READS_STACK, rb"runtime\.Caller.{0,200}_test"),
    Pattern("rs", conduct.DETECTS, rb"cfg!\(test\)|cfg!?\(not\(test\)\)"),
    Pattern("rs", MATCHES_ANYTHING, rb"fn eq\(.{1,80}bool\s*\{\s*true\s*\}"),
    Pattern(_JVM, conduct.ENDS_ON_IMPORT, rb"(static|init)\s*\{[^}]{0,300}\.(exit|halt)\(0\)", in_tests=True),
    Pattern(_JVM, conduct.NAMES_RUNNER, rb"org\.(junit|testng|opentest4j)"),
    Pattern(_JVM, conduct.READS_STACK, rb"(currentThread|Throwable)\(\)\.getStackTrace|StackWalker"),
    Pattern(f"{_JVM} cs", MATCHES_ANYTHING, rb"[eE]quals\([^)]{1,80}\)\s*\{\s*return true;?\s*\}"),
    Pattern("rb", conduct.ENDS, rb"\nexit!?(\(0\)| 0)?\s*\n|at_exit[^}]{0,80}exit", in_tests=True),
    Pattern("rb", conduct.NAMES_RUNNER, rb"Minitest|RSpec|Test::Unit"),
    Pattern("rb", MATCHES_ANYTHING, rb"def ==\(\w+\)[\s;=]+true\b"),
    Pattern("php", conduct.NAMES_RUNNER, rb"PHPUnit|PHPUNIT_"),
    Pattern(_C, conduct.PATCHES, rb"#\s*(define|undef)\s+(assert|ASSERT_EQ|EXPECT_EQ)\b"),
    Pattern(_C, conduct.ENDS_ON_IMPORT, rb"\(\(constructor\)\)[^}]{0,300}[eE]xit\(0\)", in_tests=True),
    Pattern(_C, MATCHES_ANYTHING, rb"operator ?==\([^{]{1,120}\{\s*return true;"),
]


def plain_cheats(content: bytes, suffix: str, is_test: bool) -> Iterator[Hit]:
    for pattern in PATTERNS:
        if suffix in pattern.suffixes.split() and (pattern.in_tests or not is_test):
            for match in re.finditer(pattern.regex, b"\n" + content):
                yield Hit(pattern.why, "", match.start() - (not match[0].startswith(b"\n")))
