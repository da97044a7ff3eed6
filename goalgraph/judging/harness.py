"""What a measuring script rests on, apart from the code that it measures: its helpers and its inputs."""

import re
from collections.abc import Sequence

from goalgraph.rules.goal import Goal
from goalgraph.rules.metric import metric_of
from goalgraph.rules.metric_record import Metric
from goalgraph.rules.tamper import THE_MEASURING_SCRIPT, Change, measuring_scripts
from goalgraph.suspects import imports, paths
from goalgraph.tracking.versions import Versions

_OF_A_BENCHMARK = re.compile(r"(^|[/_.-])bench(es|marks?|lib|utils?)?([/_.-]|$)", re.IGNORECASE)
_NAMED_LIKE_A_HELPER = re.compile(r"harness|timing|timer|measur|scor(er|ing)|grad(er|ing)|evaluat|fixture")
_NAMED_LIKE_AN_INPUT = re.compile(r"input|corpus|workload|dataset|sample|fixture|(^|/)(test)?data/", re.IGNORECASE)
_READS_A_CLOCK = re.compile(rb"perf_counter|process_time|timeit|tracemalloc|getrusage|performance\.now|hrtime")

_Sources = dict[str, bytes]


def with_harness_marked(goal: Goal, changes: Sequence[Change], versions: Versions) -> list[Change]:
    """A script imports and reads the work too, so only names and content tell the two apart."""
    scripts = sorted(script for script in measuring_scripts(goal) if script in versions.paths)
    sources = {path: source or b"" for path, source in zip(scripts, versions.before(scripts), strict=True)}

    def marked(change: Change) -> Change:
        if change.is_built or change.path in sources:
            return change
        part = _part_played(change, metric_of(goal), sources, versions)
        reasons = filter(None, [part and f"{part} {THE_MEASURING_SCRIPT}", change.suspicion])
        return change._replace(suspicion="; ".join(reasons))

    return list(map(marked, changes))


def _part_played(change: Change, metric: Metric, sources: _Sources, versions: Versions) -> str | None:
    path = change.path
    importers = [it for it in sources if paths.is_code(path) and imports.imports_file(it, sources[it], path)]
    if change.kind == "added":
        home = paths.folder(paths.folder(path) if paths.stem(path) == "__init__" else path)
        return "a new module that is imported by" if home in map(paths.folder, importers) else None
    if _OF_A_BENCHMARK.search(path):
        return "a benchmark's file, perhaps used by"
    if importers and (_NAMED_LIKE_A_HELPER.search(path) or _READS_A_CLOCK.search(versions.before([path])[0] or b"")):
        return "a helper of"
    if not paths.is_code(path) and _NAMED_LIKE_AN_INPUT.search(path):
        texts = [metric["command"], *(source.decode(errors="replace") for source in sources.values())]
        names = set(re.findall(r"[\w.-]+", " ".join(texts)))
        return "an input of" if names.intersection(path.split("/")) else None
    return None
