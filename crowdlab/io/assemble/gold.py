"""Which unit each gold record belongs to, and which of a unit's gold answers counts."""

from collections import defaultdict
from dataclasses import replace

from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD, Judgment
from crowdlab.io.assemble.context import question_of
from crowdlab.io.assemble.matching import Match
from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.load import Load
from crowdlab.io.records import Entry, Export, Record, in_order

SEVERAL_GOLDS = "A text has several gold answers under one name. Do several people share it?"


def attach_gold(matches: list[Match], reference: list[Export], load: Load) -> None:
    """Each gold record joins a unit of its text: by its question, or else its id, or else the
    next one that has no gold yet."""
    copies: dict[str, dict[frozenset[str], list[Match]]] = defaultdict(lambda: defaultdict(list))
    for each in matches if reference else ():
        copies[each.text][_asked(each.entries[0][1])].append(each)
    by_id = {(m.text, r.id): m for m in matches for _, r in m.entries if r.id} if reference else {}
    turn: dict[Match, int] = defaultdict(int)  # by the first of some copies
    for export in reference:
        for record in export.records:
            text = fingerprint(record.text)
            groups = _same_question(record, copies.get(text, {}))
            unit = by_id.get((text, record.id or ""))
            if unit is None or _asked(unit.entries[0][1]) not in groups:
                units = (
                    [each for group in groups.values() for each in group]
                    if len(groups) > 1
                    else next(iter(groups.values()), [])
                )
                _check_one_question(units, export, record)
                unit = units[min(turn[units[0]], len(units) - 1)] if units else None
                if units:
                    turn[units[0]] += 1
            if unit is None:
                spans = sum(answer.size for answer in record.answers if not answer.left_out)
                what = "Gold texts that the input lacks were not read."
                load.report.note("left out", what, export.where(record), spans=spans)
            else:
                unit.entries.append((export, record))
    if reference and not any(export.reference for each in matches for export, _ in each.entries):
        raise InputError(
            f"{reference[0].file.name}: none of the gold's texts is among the input's. Texts may "
            "differ only in white space. Check that the gold belongs to this input."
        )


def _normal(value: object) -> str:
    return " ".join(str(value).casefold().split())


def _asked(record: Record) -> frozenset[str]:
    """What came with the text, whatever the fields are called."""
    item = record.item if isinstance(record.item, tuple) else (record.item,)
    values = (*(record.meta or {}).values(), *item)
    return frozenset(_normal(value) for value in values if isinstance(value, str) and value)


def _question(record: Record) -> str:
    return _normal(question_of(record) or "")


def _same_question(
    record: Record, copies: dict[frozenset[str], list[Match]]
) -> dict[frozenset[str], list[Match]]:
    """The copies of a text that share the most with the gold record, and ask nothing else."""
    own, question = _asked(record), _question(record)
    fitting = {
        asked: units
        for asked, units in copies.items()
        if not question or _question(units[0].entries[0][1]) in ("", question)
    }
    most = max((len(asked & own) for asked in fitting), default=0)
    return {asked: units for asked, units in fitting.items() if len(asked & own) == most}


def _check_one_question(units: list[Match], export: Export, record: Record) -> None:
    first, last = (units[at].entries[0][1] for at in (0, -1)) if units else (record, record)
    if first.item != last.item:
        raise InputError(
            f"{export.where(record)}: the input has this text under several questions, and the "
            "gold does not say which it answers. Give the gold the question's column, or the ids."
        )


def choose_gold(given: list[Entry], load: Load) -> Judgment | None:
    """The latest answer. Copies of a text whose gold differs leave the unit without any."""
    if not given:
        return None
    rivals = [each for each in given if each.export.reference] or given
    chosen = in_order(rivals)[-1]
    differing = [each for each in rivals if each.judgment.spans != chosen.judgment.spans]
    for each in differing:
        if each.answer.worker != chosen.answer.worker:
            raise InputError(
                f"{each.where}: this gold differs from that by {chosen.answer.worker!r}. Name the "
                "one that is gold (--gold-worker), or read them all as votes (--keep gold)."
            )
    if differing or _repeats_spans(chosen):
        load.report.note("check", SEVERAL_GOLDS, chosen.where)
    if any(not _is_revision(each, chosen) for each in differing):
        for each in given:
            what = "Copies of a text have different gold, so it has none. Make them agree."
            load.report.note("left out", what, each.where, spans=each.answer.size)
        return None
    for each in given:
        if each is not chosen:
            what = "Some gold answers were replaced by a later one, or by --gold."
            load.report.note("left out", what, each.where, spans=each.answer.size)
    return replace(chosen.judgment, worker=GOLD)


def _repeats_spans(entry: Entry) -> bool:
    """In a table, the rows of people who share an id run together."""
    marks = entry.answer.marks
    return entry.answer.partial and len({(m.ranges, m.label) for m in marks}) < len(marks)


def _is_revision(old: Entry, new: Entry) -> bool:
    is_timed = None not in (old.answer.time, new.answer.time)
    return is_timed or old.record is new.record or old.record.id == new.record.id is not None
