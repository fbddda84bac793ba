"""Matched records to units: one text, one id, and each worker's latest judgment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, pairwise

import numpy as np

from crowdlab.core.records import BROKEN, Judgment, Link, Unit
from crowdlab.io import lines
from crowdlab.io.assemble.gold import attach_gold, choose_gold
from crowdlab.io.assemble.matching import Match, match
from crowdlab.io.assemble.spans import suggested_spans
from crowdlab.io.assemble.texts import Alignment
from crowdlab.io.load import Load
from crowdlab.io.records import Entry, Export, Record, in_order
from crowdlab.io.tokens import cut_tokens, span_edges

_REFUSAL = ("rejected", "prodigy")


def build(exports: Sequence[Export], load: Load) -> list[Unit]:
    matches = match(exports, load)
    attach_gold(matches, [each for each in exports if each.reference], load)
    _join_documents(matches)
    units = [_unit(*each, load) for each in zip(matches, _ids(matches, load), strict=True)]
    return _fill_missing(units, matches, load) if load.options.missing == "nothing" else units


def _join_documents(matches: list[Match]) -> None:
    """Each file may have its own name for a document, and only some of its sentences."""
    named = [[r for e, r in each.entries if r.doc and not e.reference] for each in matches]
    same = {(own[0].doc, r.doc) for own in named for r in own if r.doc != own[0].doc}
    if not same:
        return
    from scipy.cluster.hierarchy import DisjointSet  # which is slow to import

    names = DisjointSet(record.doc for own in named for record in own)
    for one, other in same:
        names.merge(one, other)
    first: dict[str, str | None] = {}
    for record in (record for own in named for record in own):
        record.doc = first.setdefault(names[record.doc], record.doc)


def _ids(matches: list[Match], load: Load) -> list[str]:
    """The source's id where there is one and it is free, and else a number."""
    wanted = [
        next((r.id for e, r in each.entries if r.id and not e.reference), None) for each in matches
    ]
    taken, seen, ids = set(wanted), set(), []
    suffixes: dict[str, count[int]] = defaultdict(lambda: count(2))
    for number, (given, each) in enumerate(zip(wanted, matches, strict=True), 1):
        unit_id = stem = given or str(number)
        if given in seen or (given is None and stem in taken):
            unit_id = next(new for n in suffixes[stem] if (new := f"{stem}#{n}") not in taken)
            if given:
                export, record = each.entries[0]
                example = f"{export.where(record)} is now {unit_id!r}"
                load.report.note(
                    "check",
                    "Different texts had the same id, so the later ones were renamed.",
                    example,
                )
        seen.add(unit_id)
        taken.add(unit_id)
        ids.append(unit_id)
    return ids


def _unit(found: Match, unit_id: str, load: Load) -> Unit:
    # Gold has no say in the text or the tokens, since methods see those.
    shaping = [
        r
        for e, r in found.entries
        if not e.reference and not (r.answers and all(a.gold for a in r.answers))
    ]
    shaping = shaping or [found.entries[0][1]]
    base = min(shaping, key=lambda record: record.rebuilt)
    votes: dict[str, list[Entry]] = defaultdict(list)
    golds: list[Entry] = []
    for export, record in found.entries:
        alignment = None if record.text == base.text else Alignment(record.text, base.text)
        if alignment:
            what = "Copies of a text that differ in spacing or tokens were aligned."
            load.report.note("repaired", what, export.where(record))
        for answer in record.answers:
            if answer.status in ("skipped", "rejected"):
                load.report.declined.setdefault(unit_id, set()).add(answer.worker or "")
            # Elsewhere than in Prodigy, it is a reviewer who rejects, and the answer is at fault.
            if answer.status == "skipped" or (answer.status, export.format.name) == _REFUSAL:
                load.report.refused.add(unit_id)
            if answer.judgment and not answer.left_out:
                answer.judgment = (
                    alignment.judgment(answer.judgment) if alignment else answer.judgment
                )
                given = Entry(export, record, answer)
                (golds if answer.gold else votes[answer.worker or ""]).append(given)
                if answer.suggested and not alignment:
                    offers = load.report.suggested.setdefault(unit_id, {})
                    offers[answer.worker or ""] = suggested_spans(given, load)
    judgments = tuple(
        _latest(worker, each, load) for worker, each in _originals(votes, load).items()
    )
    failed = {a.worker for _, r in found.entries for a in r.answers if a.unreadable and not a.gold}
    failed.update(name for each in shaping for name in (each.meta or {}).get(BROKEN, ()))
    broken = sorted(filter(None, failed.difference(votes)))
    return Unit(
        unit_id,
        base.text,
        judgments,
        choose_gold(golds, load),
        next((record.doc for record in shaping if record.doc), None),
        _tokens(base, shaping, judgments, found.entries[0][0].format.strict),
        {key: value for each in (*shaping[::-1], base) for key, value in (each.meta or {}).items()}
        | ({BROKEN: broken} if broken else {})
        or None,
    )


def _originals(votes: dict[str, list[Entry]], load: Load) -> dict[str, list[Entry]]:
    """Without the answers that a review quotes, if the unit has the workers' own."""
    copies = [each for given in votes.values() for each in given if each.answer.copy]
    if not copies or len(copies) == sum(map(len, votes.values())):
        return votes
    for each in copies:
        what = "Answers quoted in a review were not read, since the originals are given."
        load.report.note("left out", what, each.where, spans=each.answer.size)
    own = {
        worker: [each for each in given if not each.answer.copy] for worker, given in votes.items()
    }
    return {worker: given for worker, given in own.items() if given}


def _latest(worker: str, given: list[Entry], load: Load) -> Judgment:
    ordered = in_order(given) if len(given) > 1 else given
    latest = ordered[0].judgment
    latest = latest if latest.worker == worker else replace(latest, worker=worker)
    for before, each in pairwise(ordered):
        if each.answer.partial and each.export is before.export:
            latest = _combined(latest, each, load)
        else:
            latest = lines.supersede(latest, replace(each.judgment, worker=worker))
    for old in lines.earlier(latest):
        what = "Where a worker did a text again, the earlier answers do not count."
        load.report.note("left out", what, given[0].where, spans=len(old["spans"]))
    return latest


def _combined(judgment: Judgment, more: Entry, load: Load) -> Judgment:
    parts = (judgment, more.judgment)
    spans = sorted({span for part in parts for span in part.spans})
    if repeats := sum(len(part.spans) for part in parts) - len(spans):
        load.report.note(
            "repaired", "Duplicate spans were merged.", more.where, count=repeats, spans=repeats
        )
    linked = dict.fromkeys(link for part in parts for link in part.linked())
    links = (Link(label, spans.index(head), spans.index(tail)) for label, head, tail in linked)
    return replace(judgment, spans=tuple(spans), links=tuple(links))


def _tokens(
    base: Record, records: list[Record], judgments: tuple[Judgment, ...], exact: bool
) -> np.ndarray | None:
    """The sources' tokens, cut wherever any worker's token or span ends inside one."""
    if base.tokens is None or (exact and len(records) == 1):
        return base.tokens
    cuts = span_edges(judgments)
    for record in records:
        if record.tokens is None:
            return None
        if record is not base:
            same = record.text == base.text
            moved = (
                record.tokens if same else Alignment(record.text, base.text).ranges(record.tokens)
            )
            cuts.update(moved.ravel().tolist())
    return cut_tokens(base.tokens, cuts)


def _fill_missing(units: list[Unit], matches: list[Match], load: Load) -> list[Unit]:
    """Everyone saw every unit, except those whose answer was left out."""
    workers = sorted({judgment.worker for unit in units for judgment in unit.judgments})
    filled = []
    for unit, found in zip(units, matches, strict=True):
        answered = {answer.worker for _, record in found.entries for answer in record.answers}
        added = tuple(Judgment(worker) for worker in workers if worker not in answered)
        if added:
            what = "Missing answers count as having found nothing to mark."
            load.report.note("assumed", what, f"text {unit.id!r}", count=len(added))
        filled.append(replace(unit, judgments=unit.judgments + added))
    return filled
