"""The rounds of annotation that the user declares, by a field or by ranges of texts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.io.files.columns import Columns
from crowdlab.io.load import Load
from crowdlab.io.records import Export


def give_answers_their_round(exports: Sequence[Export], load: Load) -> None:
    """Where a text comes again in a later round, its records' fields would overwrite each other."""
    path, records = load.options.columns.get("round", "round"), defaultdict(list)
    for record in (record for export in exports for record in export.records if record.meta):
        if key := _key(Columns(record.meta or ()), path):
            records[record.text].append((record, {key: (record.meta or {})[key]}))
    for own in records.values():
        for record, field in own if any(field != own[0][1] for _, field in own) else ():
            for answer in record.answers:
                answer.meta = field | dict(answer.meta or ())


def declare_rounds(corpus: Corpus, load: Load) -> None:
    path, ranges = load.options.columns.get("round"), load.options.rounds
    if path and ranges:
        raise InputError("--rounds and --columns round= both name the rounds. Keep one.")
    if path:
        load.report.round_field = _field(corpus, path)
    if ranges:
        for first, stop in pairwise(_cuts(ranges, len(corpus))):
            ids = (unit.id for unit in corpus.units[first:stop])
            load.report.rounds |= dict.fromkeys(ids, f"{first + 1}-{stop}")


def _field(corpus: Corpus, path: str) -> str:
    metas = (meta for u in corpus for meta in (u.meta, *(each.meta for each in u.judgments)))
    fields = Columns(key for meta in metas for key in meta or ())
    if found := _key(fields, path):
        return found
    cure = (
        f"Choose from: {', '.join(map(repr, fields.names))}." if fields.names else "Use --rounds."
    )
    raise InputError(f"no text or answer has the field {path!r} for --columns round. {cure}")


def _key(fields: Columns, path: str) -> str | None:
    """A key of the metadata may have lost the start of its path."""
    keys = path.split(".")
    return fields.named(*(".".join(keys[n:]) for n in range(len(keys))), f"Input.{path}")


def _cuts(ranges: tuple[str, ...], texts: int) -> list[int]:
    """Texts that no range names make a round too, so a newer export needs no new ranges."""
    cuts = [0]
    for each in filter(None, map(str.strip, ",".join(ranges).split(","))):
        found = re.fullmatch(r"(\d{1,12})\s*(?:[-–]\s*(\d{0,12}))?", each)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not (found and cuts[-1] < first <= min(last, texts)):
            raise InputError(
                f"--rounds: {each!r} is no range of the {texts:,} texts, or overlaps the one "
                "before. Count the texts from 1, in the order of the export, as in 1-200,201-400."
            )
        cuts += [first - 1, min(last, texts)] if found[2] else [first - 1]
    return sorted({*cuts, texts})
