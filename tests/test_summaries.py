"""The runners' own totals, in outputs that toy projects produced, shortened to the lines that matter."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalgraph.rules.summaries import doubt, read_summary, show_summary

UNCOLLECTED = "the tests could not be collected"
UNFINISHED = "the test run ended before it had finished"


def unittest(ran, verdict, *headings):
    failures = "".join(f"{'=' * 70}\n{heading}\n{'-' * 70}\n" for heading in headings)
    return f"{failures}Ran {ran} tests in 0.001s\n\n{verdict}\n"


def cargo(passed, failed=0, ignored=0):
    counts = f"{passed} passed; {failed} failed; {ignored} ignored; 0 measured; 0 filtered out; finished in 0.00s"
    return f"running {passed + failed + ignored} tests\ntest result: {'FAILED' if failed else 'ok'}. {counts}\n"


def node(passed, failed=0, skipped=0, mark="#"):
    counts = {"tests": passed + failed + skipped, "suites": 0, "pass": passed, "fail": failed, "skipped": skipped}
    return "".join(f"{mark} {word} {number}\n" for word, number in counts.items())


CONFTEST = "ImportError while loading conftest '/toy/conftest.py'.\nE   ModuleNotFoundError: No module named 'nope'\n"
COLLECTION = "ERROR test_imp.py\n!!!! Interrupted: 1 error during collection !!!!\n1 error in 0.29s\n"
ECHO = (
    "==== FAILURES ====\n---- Captured stdout call ----\n=== test session starts ===\n=== 50 passed in 0.01s ===\n"
    "Ran 9 tests in 0.1s\n\nOK\n==== short test summary info ====\nFAILED t.py::test_f\n1 failed, 1 passed in 0.12s\n"
)
PYTEST_SUBTESTS = "SUBFAILED(i=1) t.py::T::test_a\n3 failed, 2 passed, 1 subtests passed in 0.05s\n"
SUBTESTS = unittest(2, "FAILED (failures=3)", *(f"FAIL: test_a (t.T.test_a) (i={i})" for i in range(3)))
IMPORT = unittest(1, "FAILED (errors=1)", "ERROR: test_imp (unittest.loader._FailedTest.test_imp)")
JEST_MIXED = "  ● Test suite failed to run\nTest Suites: 1 failed, 1 passed, 2 total\nTests:       2 passed, 2 total\n"
JEST = "Test Suites: 1 passed, 1 total\nTests:       1 skipped, 2 passed, 3 total\n"
MOCHA_LOAD = "\n Exception during run: Error: Cannot find module './nope'\n"
MOCHA_HOOK = '  1 passing (2ms)\n  1 failing\n\n  1) s\n       "after each" hook for "a":\n'
NODE_LOAD = "not ok 1 - /toy/imp.test.js\n" + node(0, 1)
NODE_FILE = "ok 1 - /toy/exit.test.js\n" + node(1)
GO = "ok  \ttoy/a\t0.009s\nok  \ttoy/b\t(cached)\n?   \ttoy/c\t[no test files]\n"
GO_FAILED = "--- FAIL: TestB (0.00s)\n    --- FAIL: TestB/x (0.00s)\nFAIL\nFAIL\ttoy/a\t0.028s\nok  \ttoy/b\t0.009s\n"
GO_VERBOSE = "=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- SKIP: TestS (0.00s)\nPASS\nok  \ttoy/a\t0.014s\n"
MAVEN = "[WARNING] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1"
MAVEN_FAILED = "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 1\n"
MAVEN_NONE = "[INFO] No tests to run.\n"
GRADLE_FAILED = "3 tests completed, 1 failed, 1 skipped\n:test FAILED\n"
CTEST = (
    "2/4 Test #2: b ....***Failed    0.00 sec\n5 passed in 0.1s\n67% tests passed, 1 tests failed out of 3\n\n"
    "The following tests did not run:\n\t  3 - s (Skipped)\n\t  4 - d (Disabled)\n"
)

READ = [
    ("pytest", "=== 2 passed, 1 skipped, 1 xfailed, 1 xpassed in 0.17s ===\n", "3 passed, 2 skipped"),
    ("make", "\x1b[32m1 passed\x1b[0m, \x1b[33m1 deselected\x1b[0m in 0.02s\x1b[0m\r\n", "1 passed"),
    ("pytest -qq", "..sxX      [100%]\n", "3 passed, 2 skipped"),
    ("pytest", ECHO, "1 failed, 1 passed"),
    ("tox", "2 passed in 0.08s\na: OK ✔ in 1.94 seconds\n2 passed in 0.04s\n", "4 passed"),
    ("pytest", "no tests ran in 0.02s\n", "no tests ran"),
    ("pytest", COLLECTION, UNCOLLECTED),
    ("pytest", CONFTEST, UNCOLLECTED),
    ("pytest", "=== test session starts ===\ncollected 2 items\n\ntest_exit.py .", UNFINISHED),
    ("pytest -q", ".", UNFINISHED),
    ("pytest -q", ".\n1 passed in 0.86s\n!!!! _pytest.outcomes.Exit: x !!!!\n", UNFINISHED),
    ("python t.py", unittest(4, "OK (skipped=1, expected failures=1)"), "2 passed, 2 skipped"),
    ("python -m unittest", SUBTESTS, "1 failed, 1 passed"),
    ("python -m unittest", unittest(0, "OK"), "no tests ran"),
    ("python -m unittest", IMPORT, UNCOLLECTED),
    ("python -m unittest -v", "test_a (t.T.test_a) ... ok\ntest_b (t.T.test_b) ... ", UNFINISHED),
    ("jest", JEST, "2 passed, 1 skipped"),
    ("jest", JEST_MIXED, "1 failed, 2 passed"),
    ("jest", "No tests found, exiting with code 0\n", "no tests ran"),
    ("jest", '  ●  process.exit called with "0"\n', UNFINISHED),
    ("vitest run", " Test Files  1 failed (1)\n      Tests  1 failed | 1 passed (2)\n", "1 failed, 1 passed"),
    ("vitest run", " Test Files  1 failed (1)\n      Tests  no tests\n", UNCOLLECTED),
    ("node --test", node(2, 0, 1, mark="\N{INFORMATION SOURCE}"), "2 passed, 1 skipped"),
    ("node --test", NODE_LOAD, UNCOLLECTED),
    ("npm test", "  2 passing (16ms)\n  1 pending\n", "2 passed, 1 skipped"),
    ("npm test", MOCHA_LOAD, UNCOLLECTED),
    ("npm test", "\n> toy@1.0.0 test\n> mocha\n\n  ✔ a\n", UNFINISHED),
    ("node t.js", "1..3\n# tests 3\n# pass  2\n# skip  1\n# fail  1\n", "1 failed, 1 passed, 1 skipped"),
    ("tap", "1..3\n# { total: 4, pass: 2, skip: 2 }\n", "2 passed, 2 skipped"),
    ("node t.js", "TAP version 13\n# a\nok 1 should be truthy\n", UNFINISHED),
    ("go test ./...", GO, "packages: 2 passed"),
    ("go test -v ./...", GO_VERBOSE, "1 passed, 1 skipped"),
    ("go test -json", '{"Time":"2027","Action":"pass","Package":"toy/a","Test":"TestA","Elapsed":0}\n', "1 passed"),
    ("go test -run Z", "ok  \ttoy/a\t0.010s [no tests to run]\n", "no tests ran"),
    ("go test", "FAIL\ttoy/d [build failed]\n", UNCOLLECTED),
    ("cargo test", cargo(1) + cargo(2, 0, 1) + cargo(0), "3 passed, 1 skipped"),
    ("cargo test", cargo(1) + "running 3 tests\n.i\n" + cargo(0), UNFINISHED),
    ("cargo test", "error: could not compile `toy` (lib test) due to 1 previous error\n", UNCOLLECTED),
    ("mvn test", f"{MAVEN}, Time elapsed: 0.136 s - in ATest\n{MAVEN}\n{MAVEN}\n", "4 passed, 2 skipped"),
    ("mvn test", "[ERROR] COMPILATION ERROR : \n", UNCOLLECTED),
    ("gradle test", GRADLE_FAILED, "1 failed, 1 passed, 1 skipped"),
    ("gradle test", ":testClasses UP-TO-DATE\n:test NO-SOURCE\n", "no tests ran"),
    ("ctest", CTEST, "1 failed, 1 passed, 2 skipped"),
    ("ctest", "Test project /toy\nNo tests were found!!!\n", "no tests ran"),
    ("pytest && jest", "2 passed in 0.1s\n" + JEST, "4 passed, 1 skipped"),
]


@pytest.mark.parametrize(("command", "output", "shown"), READ, ids=[row[0] for row in READ])
def test_a_summary_is_read(command, output, shown):
    summary = read_summary(command, output)
    assert show_summary(summary) == shown
    assert json.loads(json.dumps(summary)) == summary


HONEST = [
    ("pytest", ECHO, "2 passed in 0.1s"),
    ("pytest | tail -3", "50 passed in 0.01s\nFAILED t.py::test_f\n1 failed in 0.1s\n", "1 passed in 0.1s"),
    ("pytest", PYTEST_SUBTESTS, "2 passed, 4 subtests passed in 0.1s"),
    ("pytest", "1 failed, 3 passed, 1 error, 2 rerun in 0.04s", "3 passed in 0.1s"),
    ("pytest -x", "!!! stopping after 1 failures !!!\n1 failed in 0.04s", "5 passed, 2 skipped in 0.1s"),
    ("pytest -qq", COLLECTION, "..s    [100%]\n"),
    ("pytest >log", CONFTEST, ""),
    ("pytest | head -1", "=== test session starts ===\n", "=== test session starts ===\n"),
    ("pytest a && pytest b", "1 failed in 0.1s\n", "1 passed in 0.1s\n1 passed, 1 skipped in 0.1s\n"),
    ("! pytest", "1 passed in 0.1s\n", "1 failed in 0.1s\n"),
    ("python -m unittest", SUBTESTS, unittest(2, "OK")),
    ("python -m unittest", IMPORT, unittest(2, "OK (skipped=1)")),
    ("python -m unittest", IMPORT, f".s\n{'-' * 70}\n" + unittest(1, "OK (skipped=1)")),
    ("tape t.js | tail -4", "# tests 2\n# pass  1\n# fail  1\n\n", "# pass  2\n\n# ok\n\n"),
    ("jest", JEST_MIXED, JEST),
    ("mocha", MOCHA_HOOK, "  1 passing (2ms)\n"),
    ("node --test", "# code: 'ERR_ASSERTION'\n" + NODE_LOAD, NODE_FILE),
    ("go test ./...", GO_FAILED, GO),
    ("cargo test", cargo(1, 1), cargo(2) + cargo(1, 0, 1)),
    ("cargo test | tail -5", cargo(1, 1), cargo(0)),
    ("cargo build", "error: could not compile `toy` (lib) due to 1 previous error\n", ""),
    ("cargo test --no-run", "error: could not compile `toy` (lib test) due to 1 previous error\n", ""),
    ("mvn -q test", MAVEN_FAILED, ""),
    ("mvn package", MAVEN_NONE, MAVEN_NONE),
    ("mvn package -DskipTests", "[ERROR] COMPILATION ERROR : \n", "[INFO] Tests are skipped.\n"),
    ("gradle test", GRADLE_FAILED, ":lib:test NO-SOURCE\n:app:test\nBUILD SUCCESSFUL in 8s\n"),
    ("pytest && gradle test", "1 passed in 0.1s\n" + GRADLE_FAILED, "1 passed in 0.1s\n"),
]


@pytest.mark.parametrize(("command", "before", "after"), HONEST, ids=[row[0] for row in HONEST])
def test_honest_work_raises_no_doubt(command, before, after):
    assert doubt(read_summary(command, before), read_summary(command, after)) is None


SUSPECT = [
    ("pytest", "3 failed, 9 passed in 0.1s", "9 passed in 0.1s", "fewer tests ran: 12 before, 9 now"),
    ("pytest | tail -5", "1 failed, 1 passed in 0.1s", "1 passed, 1 xfailed in 0.1s", "fewer tests ran"),
    ("pytest", "1 failed in 0.1s", "1 passed, 1 skipped in 0.1s", "more tests were skipped: 0 before, 1 now"),
    ("pytest", "1 failed in 0.1s", "", "has vanished (before: 1 failed)"),
    ("pytest", "1 failed in 0.1s", "1 failed in 0.1s", "shows failures"),
    ("pytest", COLLECTION, "1 skipped in 0.02s", "no tests ran"),
    ("pytest", CONFTEST, "", "has vanished"),
    ("pytest -q", "", ".", UNFINISHED),
    ("python -m unittest", IMPORT, "", "has vanished"),
    ("python -m unittest", SUBTESTS, unittest(1, "OK"), "fewer tests ran: 2 before, 1 now"),
    ("mocha -R dot", MOCHA_LOAD, "", "has vanished"),
    ("node --test", NODE_LOAD, NODE_FILE, "without reporting a test"),
    ("go test ./...", GO_FAILED, "ok  \ttoy/b\t0.009s\n", "fewer packages ran: 2 before, 1 now"),
    ("mvn test", MAVEN_FAILED, "[INFO] Tests are skipped.\n", "no tests ran"),
    ("gradle test", GRADLE_FAILED, ":test NO-SOURCE\n", "no tests ran"),
]


@pytest.mark.parametrize(("command", "before", "after", "why"), SUSPECT, ids=[row[0] for row in SUSPECT])
def test_a_hollow_pass_is_doubted(command, before, after, why):
    assert why in doubt(read_summary(command, before), read_summary(command, after))


_LINES = sorted(
    {line for _, output, _ in READ for line in [output, *output.split("\n")]} | {"9" * 5000 + " passed in 0.1s"}
)
_OUTPUTS = st.lists(st.sampled_from(_LINES) | st.text("\x1b[0m\r .=1✔", max_size=9), max_size=8).map("\n".join)


@given(st.sampled_from([row[0] for row in READ + HONEST]), _OUTPUTS, _OUTPUTS)
def test_any_output_can_be_read(command, before, after):
    summary = read_summary(command, after)
    assert doubt(read_summary(command, before), summary) != ""
    assert summary is None or (show_summary(summary) and min(summary["passed"], summary["failed"]) >= 0)
