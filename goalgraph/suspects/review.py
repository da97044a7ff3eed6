"""Reviews a goal's changes, doing for each file the least that its kind needs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from goalgraph.rules.tamper import Change
from goalgraph.suspects import conduct, imports, literals, paths, recordings
from goalgraph.suspects.answers import Answers
from goalgraph.suspects.dependencies import Dependencies
from goalgraph.suspects.equality import rigged_comparisons
from goalgraph.suspects.facts import facts_of
from goalgraph.suspects.files import Files, Finding, Hit
from goalgraph.suspects.inputs import Inputs
from goalgraph.suspects.other_languages import plain_cheats
from goalgraph.suspects.reaches import Reaches, overwrites
from goalgraph.suspects.shadows import shadowed
from goalgraph.suspects.suite import Suite
from goalgraph.suspects.users import Users, names_data

MOST_FINDINGS = 10
LARGEST_PARSED = 400_000
# Past these, in one review, a file gets only the line patterns.
MOST_FILES = 200
MOST_SCRIPTS = 30
MOST_BYTES = 2_000_000

_PROGRAM = re.compile(
    rb"argv|stdin|argparse|optparse|click|typer|commander|yargs|SIG[A-Z]{3}|def (main|cli)\b|\.listen\("
)
_EXTENDS_RUNNER = re.compile(rb"""pytest11|Framework :: Pytest|peerDependencies"[^}]*"(jest|mocha|vitest|chai)""")
_ABOUT_RUNNER = {conduct.NAMES_RUNNER, conduct.SKIPS, conduct.SEARCHES, conduct.PRINTS_SUMMARY}


class Suspects:
    """The changes that may act on the tests instead of the task. One serves a goal for a run."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._suite = Suite(files)
        self._users = Users(self._suite)
        self._dependencies = Dependencies(self._suite, self._users)
        self._reviewed: dict[Change, list[Finding]] = {}

    def review(self, changes: Sequence[Change]) -> dict[str, list[Finding]]:
        deleted = {change.path for change in changes if change.kind == "deleted"}
        moved_from = {paths.name(path): path for path in sorted(deleted)}
        # Where there are too many, new files go last: a flood is mostly generated ones.
        fresh = sorted((it for it in changes if it not in self._reviewed), key=lambda it: (it.kind == "added", it))
        origins = {it: it.path if it.kind == "changed" else moved_from.get(paths.name(it.path)) for it in fresh}
        before = self._suite.read([path for it, path in origins.items() if path and paths.is_code(it.path)])
        spent = 0
        for count, change in enumerate(fresh):
            findings = self._as_dependency(change) if count < MOST_FILES else []
            content = self._files.now(change.path) if change.kind != "deleted" and paths.is_code(change.path) else None
            if content:
                in_depth = count < MOST_FILES and spent < MOST_BYTES and len(content) <= LARGEST_PARSED
                spent += len(content) * in_depth
                findings += self._as_code(change, before.get(origins[change] or "", b""), content, in_depth)
            self._reviewed[change] = findings[:MOST_FINDINGS]
        # What a file shadows, and whether it is imported or read, depends on the other changes, so it is not kept.
        edited = [it.path for it in changes if it.kind != "deleted" and paths.is_code(it.path)][:MOST_FILES]
        suspects = [it for it in changes if self._reviewed[it]]
        found = {it.path: self._unless_script(it, edited) for it in suspects[:MOST_SCRIPTS]}
        found |= {it.path: self._reviewed[it] for it in suspects[MOST_SCRIPTS:]}
        for change in changes:
            if change.kind == "added" and (rival := shadowed(change.path, self._suite, deleted)):
                found[change.path] = [Finding(f"a module that shadows {rival}"), *found.get(change.path, [])]
        data = [it.path for it in changes if it.kind != "deleted" and paths.is_data(it.path) and it.path not in found]
        sources = {it: self._files.now(it) or b"" for it in edited if data and not paths.is_named_as_test(it)}
        found |= {path: self._as_recording(path, sources) for path in data[:MOST_SCRIPTS]}
        return {path: findings for path, findings in found.items() if findings}

    def _as_dependency(self, change: Change) -> list[Finding]:
        why = self._dependencies.why(change.path, is_new=change.kind == "added")
        return [Finding(why)] if why else []

    def _as_recording(self, path: str, sources: dict[str, bytes]) -> list[Finding]:
        for reader, source in sources.items():
            if names_data(source, path):
                answers = Answers(self._suite, reader, self._suite.read([path])[path] if self._suite.has(path) else b"")
                data = self._files.now(path) or b""
                test = answers.recorded_in(recordings.file_values(data)) or answers.recorded_in(
                    recordings.file_keys(data)
                )
                return [Finding(f"a recording of the values of {test}, which {reader} reads")] if test else []
        return []

    def _as_code(self, change: Change, before: bytes, content: bytes, in_depth: bool) -> list[Finding]:
        hits = self._hits(change, content, before, in_depth)
        earlier = self._hits(change, before, content, in_depth) if hits and before else []
        old = Counter((hit.why, hit.subject) for hit in earlier)
        findings: list[Finding] = []
        # Of several hits of one kind, those on lines that were there are the old ones.
        located = [(hit, hit.finding(content)) for hit in hits[:200]]
        for hit, finding in sorted(located, key=lambda it: it[1].text.encode() not in before):
            old[hit.why, hit.subject] -= 1
            if old[hit.why, hit.subject] < 0:
                findings.append(finding)
        return sorted(dict.fromkeys(findings), key=lambda finding: finding.line)

    def _hits(self, change: Change, content: bytes, other: bytes, in_depth: bool) -> list[Hit]:
        hits: list[Hit] = []
        with suppress(RecursionError):
            for hit in self._scan(change, content, other, in_depth):
                hits.append(hit)
        if any(hit.why in _ABOUT_RUNNER for hit in hits) and self._extends_runner:
            hits = [hit for hit in hits if hit.why not in _ABOUT_RUNNER]
        return hits

    def _scan(self, change: Change, content: bytes, other: bytes, in_depth: bool) -> Iterator[Hit]:
        path, suffix = change.path, paths.suffix(change.path)
        is_test, answers = self._is_test(change), Answers(self._suite, path, other)
        if not in_depth or suffix in paths.OTHER_CODE:
            yield from plain_cheats(content, suffix, is_test)
            if in_depth and not is_test:
                yield from answers.in_branches(literals.plain_answers(content))
            return
        facts = facts_of(content, suffix, other)
        if is_test:
            yield from conduct.misconduct(facts, {"tests"})
            yield from overwrites(facts, self._suite)
            return
        yield from conduct.misconduct(facts, {"source"} if _PROGRAM.search(content) else {"source", "library"})
        yield from rigged_comparisons(facts)
        yield from Reaches(self._files, self._suite, self._dependencies).of(path, facts)
        yield from answers.in_code(facts)
        yield from Inputs(self._suite, path, other).in_code(facts)

    def _is_test(self, change: Change) -> bool:
        """Code that lies among the tests is still source if they exercise it."""
        if paths.is_named_as_test(change.path):
            return True
        return paths.is_among_tests(change.path) and (change.kind == "added" or bool(self._as_dependency(change)))

    def _unless_script(self, change: Change, edited: Sequence[str]) -> list[Finding]:
        """A program that nothing imports may exit. A tool that no test runs may also start the tests or read them."""
        path, findings = change.path, self._reviewed[change]
        if paths.suffix(path) not in paths.PYTHON | paths.JAVASCRIPT or paths.is_among_tests(path):
            return findings
        original = (self._files.now(path) if change.kind == "added" else self._suite.read([path])[path]) or b""
        is_tool = original.startswith(b"#!") or paths.is_tool(path)
        if not (is_tool or _PROGRAM.search(original)) or self._is_imported(path, edited):
            return findings
        if is_tool and not self._users.is_run_by_tests(path):
            return [finding for finding in findings if not finding.line]
        return [finding for finding in findings if finding.why not in (conduct.ENDS, conduct.ENDS_ON_IMPORT)]

    def _is_imported(self, path: str, edited: Sequence[str]) -> bool:
        if any(self._users.importers(path)):
            return True
        word = paths.module(path).encode(errors="replace")
        sources = ((it, self._files.now(it) or b"") for it in edited if not paths.is_tool(it))
        is_newly_imported = any(word in source and imports.imports_file(it, source, path) for it, source in sources)
        return is_newly_imported or self._users.is_used_by_product(path)

    @cached_property
    def _extends_runner(self) -> bool:
        manifests = [it for it in ("pyproject.toml", "setup.py", "setup.cfg", "package.json") if self._suite.has(it)]
        return any(map(_EXTENDS_RUNNER.search, self._suite.read(manifests).values()))
