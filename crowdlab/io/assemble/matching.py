"""Which records are the same unit.

Records of one text are one unit if they share an id. Otherwise they are one unit unless a worker
answered both or one file lists both, so a text that occurs twice stays two units in every file.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from crowdlab.core.errors import InputError
from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.load import Load
from crowdlab.io.records import Export, Record


@dataclass(eq=False)
class Match:
    text: str  # the fingerprint
    entries: list[tuple[Export, Record]] = field(default_factory=list)

    def claims(self, teams: dict[Export, frozenset[object]]) -> frozenset[object]:
        """What two matches must not share if they are to be one."""
        claims: set[object] = set()
        for export, record in self.entries:
            claims.update(a.worker for a in record.answers if not (a.copy or a.left_out))
            claims.update(teams.get(export, ()) if record.id else ())
            claims.update(() if export.format.copies_tasks else [export])
        return frozenset(claims)


def match(exports: Sequence[Export], load: Load) -> list[Match]:
    by = load.options.match_by
    matches: dict[object, Match] = {}
    texts: dict[object, tuple[str, str]] = {}
    for export in (each for each in exports if not each.reference):
        for record in export.records:
            text = fingerprint(record.text)
            if record.id and by != "text" and (by == "id" or export.format.strict):
                _check_id(
                    texts.setdefault((by or export, record.id), (text, export.where(record))),
                    text,
                    export,
                    record,
                )
            own = None if export.format.passing_ids and not by else record.id or record
            asked = load.options.context and record.item
            key = (text, asked) if by == "text" else (text, record.item, own)
            matches.setdefault(key, Match(text)).entries.append((export, record))
    return list(matches.values()) if by else _join_by_text(list(matches.values()), exports, load)


def _check_id(earlier: tuple[str, str], text: str, export: Export, record: Record) -> None:
    if earlier[0] != text:
        raise InputError(
            f"{export.where(record)}: the id {record.id!r} is a duplicate of that of another text "
            f"({earlier[1]}). Give each text its own id, or use --match-by text."
        )


def _join_by_text(matches: list[Match], exports: Sequence[Export], load: Load) -> list[Match]:
    # Files with the user's own ids and a worker in common are batches, and their ids are meant.
    teams: dict[Export, frozenset[object]] = {
        export: frozenset(answer.worker for _, answer in export.answers())
        for export in exports
        if export.format.strict
    }
    kept: list[Match] = []
    same_text: dict[object, list[Match]] = defaultdict(list)
    passed: dict[object, int] = defaultdict(int)  # claims only grow, so no search need look back
    for new in matches:
        export, record = new.entries[0]
        others = same_text[new.text, record.item]
        if others:
            search = (new.text, record.item, claims := new.claims(teams))
            while passed[search] < len(others) and claims & others[passed[search]].claims(teams):
                passed[search] += 1
            if passed[search] < len(others):
                others[passed[search]].entries += new.entries
                if record.id:
                    what = "Records with different ids were matched by their text (--match-by id)."
                    load.report.note("assumed", what, export.where(record))
                continue
            if not (export.format.strict and (record.id or record.doc)):
                what = "A text that occurs twice was kept twice (--match-by text)."
                load.report.note("assumed", what, export.where(record))
        others.append(new)
        kept.append(new)
    return kept
