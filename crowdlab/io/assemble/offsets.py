"""Which way each mark's offsets are counted.

The format gives a default. The evidence of a whole file may overrule it, then that of one worker,
then a single span's stored text.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from crowdlab.io.counting import CODE_POINTS, COUNTINGS, Counting, fits
from crowdlab.io.load import Load
from crowdlab.io.records import Export, Mark, Record
from crowdlab.io.report import excerpt

_Case = tuple[Record, Mark]
_UNSHIFTED = [each for each in COUNTINGS.values() if each.shift == (0, 0)]
_COMMON = [COUNTINGS[each] for each in ("code-points", "utf-16", "lf", "utf-16-lf", "composed")]
_SAMPLE = 2000


def to_code_points(export: Export, load: Load) -> None:
    by_worker: dict[str | None, list[_Case]] = defaultdict(list)
    for record, answer in export.answers():
        by_worker[answer.worker] += [(record, mark) for mark in answer.marks if not mark.quoted]
    forced = None if export.reference else COUNTINGS.get(load.options.offsets or "")
    everyone = [case for cases in by_worker.values() for case in cases]
    of_file = forced or _best(everyone, export.format.counting, COUNTINGS.values())
    for cases in by_worker.values():
        of_worker = forced or _best(cases, of_file, _UNSHIFTED)
        for record, mark in cases:
            counting = of_worker
            if mark.quote and not forced:
                counting = _best([(record, mark)], of_worker, _UNSHIFTED)
            ranges = counting.convert(record.text, mark.ranges)
            if ranges != mark.ranges:
                what = f"Offsets were converted from {counting.meaning} (--offsets)."
                load.report.note("repaired", what, _example(export, record, mark, counting))
                mark.ranges = ranges
            elif counting is CODE_POINTS and not forced and _unusual(export, record, mark):
                what = "Offsets were kept, since they already fit as code points (--offsets)."
                load.report.note("assumed", what, _example(export, record, mark, counting))
    _check_fit(everyone, export, load)


def _check_fit(cases: Sequence[_Case], export: Export, load: Load) -> None:
    """Offsets that count tokens, or that belong to another text, mostly land inside words."""
    cutting = [(r, m) for r, m in cases[:_SAMPLE] if not (m.quote or _fits((r, m), CODE_POINTS))]
    if len(cutting) >= 3 and len(cutting) * 2 > len(cases[:_SAMPLE]):
        what = "Most of a file's spans cut through words. Do its offsets count characters?"
        load.report.note("check", what, _example(export, *cutting[0], CODE_POINTS))


def _unusual(export: Export, record: Record, mark: Mark) -> bool:
    return export.format.counting.convert(record.text, mark.ranges) != mark.ranges


def _best(cases: Sequence[_Case], current: Counting, others: Iterable[Counting]) -> Counting:
    """Another counting wins if it fits clearly better on the marks that it would move."""
    misfits = [case for case in cases if not _fits(case, current)]
    best, most = current, 0
    for other in others if misfits else ():
        if other.shift != current.shift and len(misfits) * 2 < len(cases):
            continue  # a shift moves every mark, so most must need it
        if not any(_fits(case, other) for case in misfits[:_SAMPLE]):
            continue
        moved = [case for case in cases if _ranges(case, other) != _ranges(case, current)]
        before, after = (sum(_fits(case, way) for case in moved) for way in (current, other))
        if (
            after >= max(0.8 * len(moved), 2 * before, _needed(other, moved))
            and after - before > most
        ):
            best, most = other, after - before
    return best


def _needed(counting: Counting, moved: list[_Case]) -> int:
    """How many marks must show a counting. One that ends a character early is a slip, and one
    that happens to fit as bytes is chance, unless its stored text says so."""
    start, end = counting.shift
    return 1 if counting in _COMMON or (start == end and moved[0][1].quote) else 3


def _ranges(case: _Case, counting: Counting) -> tuple[tuple[int, int], ...]:
    return counting.convert(case[0].text, case[1].ranges)


def _fits(case: _Case, counting: Counting) -> bool:
    return fits(case[0].text, _ranges(case, counting), case[1].quote)


def _example(export: Export, record: Record, mark: Mark, counting: Counting) -> str:
    (start, end), *_ = counting.convert(record.text, mark.ranges)
    written = "-".join(map(str, mark.ranges[0]))
    return f"{export.where(record, mark)}: {written} is {excerpt(record.text[start:end])}"
