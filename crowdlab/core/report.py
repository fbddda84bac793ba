"""The load report: what was read, and each repair or omission with its count and an example."""

import re
from collections import Counter, defaultdict
from dataclasses import KW_ONLY, dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from crowdlab.core.align import FITS
from crowdlab.core.errors import counted
from crowdlab.core.records import Span

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["left out", "repaired", "check", "assumed"]
KINDS: tuple[Kind, ...] = ("left out", "repaired", "check", "assumed")
UNREADABLE = "unreadable answers"
_NAMED_PEOPLE, _NAMED_FIELDS = 6, 20
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # which a terminal would obey


@dataclass
class Note:
    """One kind of event. `what` is a sentence, which ends with the option that changes it, if any.
    `spans` counts the spans that it took out of the workers' answers, less those that it added."""

    kind: Kind
    what: str
    example: str
    count: int = 0
    spans: int = 0

    def __str__(self) -> str:
        cases = counted(self.count, "cases")
        if self.spans > 0:
            cases += f" with {counted(self.spans, 'spans')}"
        example = f", such as {self.example}" if self.count > 1 else f": {self.example}"
        return f"{self.kind}: {self.what} {cases}{example if self.example else ''}."


@dataclass(repr=False)
class LoadReport:
    """`found` counts what the files held for each person, drafts aside, and `counts` what the
    corpus holds; `notes` say why they differ. `formats` counts the files read, by format, and
    `paths` lists those that are on disk. `fields` has the fate of each field in the files: used,
    kept, left out, or the reason to ignore it."""

    name: str = "input"
    _: KW_ONLY
    formats: Counter[str] = field(default_factory=Counter)
    paths: list[Path] = field(default_factory=list)
    layouts: list[str] = field(default_factory=list)  # each as the options that state it
    fields: dict[str, str] = field(default_factory=dict)
    found: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    people: set[str] = field(default_factory=set)  # as the export names them, before any renaming
    counts: dict[str, int] = field(default_factory=dict)
    quotes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    groups: dict[str, list[str]] = field(default_factory=dict)  # the members of each named group
    costs: dict[str, float] = field(default_factory=dict)  # of a unit, by annotator
    rounds: dict[str, str] = field(default_factory=dict)  # each unit's, if declared by ranges
    round_field: str | None = None  # or the key of the metadata that holds it
    # The pre-annotation that each worker started from, by unit and worker.
    suggested: dict[str, dict[str, tuple[Span, ...]]] = field(default_factory=dict)
    declined: dict[str, set[str]] = field(default_factory=dict)  # who skipped or rejected a unit
    refused: set[str] = field(default_factory=set)  # units that an annotator would not annotate
    # What it takes to answer in a source's own terms: MTurk's rows, each after its worker, and
    # Label Studio's Text tags by name.
    assignments: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    text_tags: dict[str, Any] = field(default_factory=dict)
    _notes: dict[tuple[Kind, str], Note] = field(default_factory=dict)

    def note(
        self, kind: Kind, what: str, example: object = "", *, count: int = 1, spans: int = 0
    ) -> None:
        """Count an event. The first example of each is kept."""
        if (kind, what) not in self._notes:
            self._notes[kind, what] = Note(kind, what, str(example))
        self._notes[kind, what].count += count
        self._notes[kind, what].spans += spans

    def forget(self, words: str) -> None:
        """Withdraw the notes with these words, once a later stage knows better."""
        self._notes = {key: note for key, note in self._notes.items() if words not in note.what}

    @property
    def notes(self) -> list[Note]:
        return sorted(self._notes.values(), key=lambda note: KINDS.index(note.kind))

    def count(self, words: str) -> int:
        """How many events have these words in their description."""
        return sum(note.count for note in self.notes if words.casefold() in note.what.casefold())

    def totals(self) -> dict[str, int]:
        """The judgments, spans and links that the files held, gold included."""
        kinds = ("judgments", "spans", "links")
        return {kind: sum(each[kind] for each in self.found.values()) for kind in kinds}

    def headline(self) -> str:
        formats = f" as {', '.join(self.formats)}" if self.formats else ""
        return f"Read {self.name}{formats}: {_listed(self.counts)}."

    def to_frame(self) -> "pd.DataFrame":
        """A row for each note."""
        import pandas as pd

        columns = ["kind", "what", "count", "spans", "example"]
        return pd.DataFrame([vars(note) for note in self.notes], columns=columns)

    def quotes_frame(self) -> "pd.DataFrame":
        """A row for each annotator who gave quotes or inline marks: how these fitted the text."""
        import pandas as pd

        names, kinds = sorted(self.quotes), [*FITS, UNREADABLE]
        rows = [[self.quotes[name][kind] for kind in kinds] for name in names]
        return pd.DataFrame(rows, pd.Index(names, name="annotator"), kinds)

    def _annotators(self) -> list[str]:
        lines = [
            f"The quotes of {name}: {', '.join(f'{counts[fit]:,} {fit}' for fit in FITS)}"
            + (f"; {counted(counts[UNREADABLE], UNREADABLE)}." if counts[UNREADABLE] else ".")
            for name, counts in sorted(self.quotes.items())
        ]
        for name, members in self.groups.items():
            more = f" and {len(members) - _NAMED_PEOPLE:,} more" * (len(members) > _NAMED_PEOPLE)
            lines.append(f"The group {name} has {', '.join(members[:_NAMED_PEOPLE])}{more}.")
        return lines

    def _summary(self) -> list[str]:
        if not self.found:
            return [self.headline()]
        held = f"The input held {_listed(self.totals())}"
        if 1 < len(self.found) <= _NAMED_PEOPLE:
            people = sorted(self.found.items())
            held += ", from " + "; ".join(f"{who} ({_listed(n)})" for who, n in people)
        elif self.counts.get("gold units"):
            held += ", gold included"
        return [self.headline(), f"{held}.", *self._fates(), *self._annotators()]

    def _fates(self) -> list[str]:
        fates = Counter(
            fate if fate in ("used", "kept", "left out") else f"ignored as {fate}"
            for fate in self.fields.values()
        )
        listed = ", ".join(f"{count:,} {fate}" for fate, count in fates.items())
        kept = [path for path, fate in self.fields.items() if fate == "kept"]
        names = f" Kept as metadata: {', '.join(map(excerpt, kept[:_NAMED_FIELDS]))}." * bool(kept)
        layouts = [f"Its layout: {flags}" for flags in self.layouts[:_NAMED_PEOPLE]]
        return layouts + ([f"Its fields: {listed}.{names}"] if fates else [])

    def __repr__(self) -> str:
        lines = [*self._summary(), *map(str, self.notes)]
        return "\n  ".join(_CONTROL.sub("\ufffd", line) for line in lines)

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(index=False, border=0, justify="left") if self.notes else ""
        summary = escape(" ".join(self._summary()))
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{summary}</p>{table}</div>'


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:39]}…")


def _listed(counts: dict[str, int]) -> str:
    optional = ("gold units", "links")
    shown = {what: n for what, n in counts.items() if n or what not in optional}
    return ", ".join(counted(n, what.replace("units", "texts")) for what, n in shown.items())
