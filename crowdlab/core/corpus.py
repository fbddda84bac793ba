"""A corpus: validated units with their labels, workers and tokens."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdlab.core.errors import InputError
from crowdlab.core.flat import FlatJudgments
from crowdlab.core.records import Known, Range, Span, Unit
from crowdlab.core.report import LoadReport
from crowdlab.core.text import Tokens, split_sentences, tokenize_all
from crowdlab.core.threads import in_threads, unlocked_property

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 256  # texts that are tokenised at once, whose arrays then fit the processor's cache


class Corpus(Sequence[Unit]):
    """An unchanging sequence of units.

    `labels` and `workers` add names that no judgment uses, such as an unused label or an idle
    account. Labels that only the gold layer uses are not among `labels`: no method may see them.
    """

    def __init__(
        self,
        units: Iterable[Unit],
        *,
        labels: Iterable[str] = (),
        workers: Iterable[str] = (),
        name: str = "corpus",
        report: LoadReport | None = None,
    ) -> None:
        self.units = tuple(units)
        self.name = name
        self.report = report
        self._declared_labels = frozenset(labels)
        self._declared_workers = frozenset(workers)
        seen = set()
        for unit in self.units:
            unit.check()
            if unit.id in seen:
                raise InputError(f"two texts have the id {unit.id!r}. Give each its own id.")
            seen.add(unit.id)

    def __len__(self) -> int:
        return len(self.units)

    def __iter__(self) -> Iterator[Unit]:
        return iter(self.units)

    def __getitem__(self, index: Any) -> Any:
        """A unit by position or id, or a corpus for a slice."""
        if isinstance(index, slice):
            return self._slice(range(len(self))[index])
        return self.units[self.positions[index] if isinstance(index, str) else index]

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {what}" for what, count in self.counts().items())
        return f"<Corpus {self.name!r}: {counts}; labels {', '.join(self.labels) or 'none'}>"

    @unlocked_property
    def positions(self) -> dict[str, int]:
        """Each unit's position, by its id."""
        return {unit.id: position for position, unit in enumerate(self.units)}

    @unlocked_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self._declared_labels.union(self.flat.spans.count_labels())))

    @unlocked_property
    def workers(self) -> tuple[str, ...]:
        return tuple(sorted(self._declared_workers.union(self.flat.count_workers())))

    @unlocked_property
    def flat(self) -> FlatJudgments:
        return FlatJudgments.of(self.units)

    @unlocked_property
    def tokens(self) -> Tokens:
        """Each unit's own tokens, or else crowdlab's."""
        texts = [unit.text for unit in self if unit.tokens is None]
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        ours = chain.from_iterable(in_threads(tokenize_all, batches))
        return Tokens.join([next(ours) if unit.tokens is None else unit.tokens for unit in self])

    @unlocked_property
    def sentences(self) -> list[list[Range]]:
        return [split_sentences(unit.text) for unit in self]

    @unlocked_property
    def touched(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row of `flat.spans`, the rows first:stop of the tokens that it touches."""
        spans = self.flat.spans
        return self.tokens.touched(self.flat.unit[spans.owner], spans.start, spans.end)

    @unlocked_property
    def gold(self) -> dict[str, tuple[Span, ...]]:
        """The gold spans of the units that have some answer in the gold layer, by unit id."""
        return {unit.id: unit.gold.spans for unit in self if unit.gold is not None}

    @unlocked_property
    def scoring_gold(self) -> dict[str, tuple[Span, ...]]:
        """The gold, without the texts whose answers models were shown as examples."""
        return {name: spans for name, spans in self.gold.items() if not self[name].is_example}

    def words(self, position: int) -> list[str]:
        text = self.units[position].text
        return [text[start:end] for start, end in self.tokens[position].tolist()]

    def document_of(self, position: int) -> "Corpus":
        """The texts of the document that holds this one."""
        numbers = self.document_numbers
        return self.select(np.flatnonzero(numbers == numbers[position]).tolist())

    def documents(self) -> list[list[int]]:
        """The positions of each document's units. A unit without `doc` is a document of its own."""
        groups: dict[object, list[int]] = {}
        for position, unit in enumerate(self):
            groups.setdefault(position if unit.doc is None else unit.doc, []).append(position)
        return list(groups.values())

    @unlocked_property
    def document_numbers(self) -> np.ndarray:
        """Each unit's index in `documents()`."""
        numbers: dict[object, int] = {}
        names = (position if unit.doc is None else unit.doc for position, unit in enumerate(self))
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)

    def passages(self) -> np.ndarray:
        """A number for each unit, which neighbouring units of one document share."""
        starts = [a.doc is None or a.doc != b.doc for a, b in pairwise(self.units)]
        return np.cumsum([0, *starts][: len(self)], dtype=np.int64)

    def counts(self) -> dict[str, int]:
        judgments = [judgment for unit in self for judgment in unit.judgments]
        return {
            "units": len(self),
            "workers": len(self.workers),
            "judgments": len(judgments),
            "spans": sum(len(judgment.spans) for judgment in judgments),
            "gold units": len(self.gold),
        }

    def select(self, positions: Iterable[int]) -> "Corpus":
        """The units at these positions, each once, with this corpus's labels."""
        every = range(len(self))
        chosen = list(dict.fromkeys(every[position] for position in positions))
        part = self._derive(self.units[position] for position in chosen)
        part.flat = self.flat.of_units(chosen)
        if "tokens" in vars(self):
            part.tokens = self.tokens.take(chosen)
        return part

    def without_workers(self, workers: Collection[str]) -> "Corpus":
        """The same units and labels, as if these workers had not looked."""
        gone = {workers} if isinstance(workers, str) else set(workers)
        if unknown := gone.difference(self.workers):
            raise InputError(f"{self.name} has no worker {min(unknown)!r}. Check the spelling.")

        stays = np.array([name not in gone for name in self.flat.workers], bool)
        rest = self.with_judgments(stays[self.flat.worker])
        rest._declared_workers = self._declared_workers - gone
        return rest

    def with_judgments(self, is_kept: np.ndarray) -> "Corpus":
        """The same units and labels, with the judgments whose rows of `flat` are kept."""
        units, flat, kept = list(self.units), self.flat, is_kept.tolist()
        changed = np.unique(flat.unit[~is_kept])
        for position, first in zip(changed.tolist(), flat.unit.searchsorted(changed), strict=True):
            own = units[position].judgments
            own = tuple(compress(own, kept[first : first + len(own)]))
            units[position] = replace(units[position], judgments=own)
        rest = self._derive(units)
        rest.document_numbers = self.document_numbers
        rest.tokens, rest.flat = self.tokens, flat.take(np.flatnonzero(is_kept))
        return rest

    def without_gold(self) -> "Corpus":
        return self._derive(replace(unit, gold=None) for unit in self)

    def check_known(self, known: Known) -> None:
        """Raise InputError unless `known` names units of this corpus, with spans that fit."""
        for unit_id, spans in known.items():
            if unit_id not in self.positions:
                raise InputError(f"{self.name} has no text {unit_id!r}. Leave its answer out.")
            for span in spans:
                span.check(len(self[unit_id].text))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each worker's span; a row without a span means "marked nothing"."""
        import pandas as pd

        nothing: list[tuple[Any, ...]] = [(None,) * 4]
        rows = [
            (unit.id, unit.doc, unit.text, judgment.worker, *cells)
            for unit in self
            for judgment in unit.judgments
            for cells in [(s.start, s.end, s.label, s.fragments or None) for s in judgment.spans]
            or nothing
        ]
        columns = ["id", "doc", "text", "worker", "start", "end", "label", "fragments"]
        return pd.DataFrame(rows, columns=columns).astype({"start": "Int64", "end": "Int64"})

    def _slice(self, positions: range) -> "Corpus":
        """As `select`, but neighbouring units take their arrays from this corpus's."""
        if positions.step != 1 or not positions or "tokens" not in vars(self):
            return self.select(positions)
        part = self._derive(self.units[positions.start : positions.stop])
        bounds = self.tokens.bounds[positions.start : positions.stop + 1]
        part.tokens = Tokens(self.tokens.ranges[bounds[0] : bounds[-1]], bounds - bounds[0])
        part.flat = self.flat.of_units(positions)
        return part

    def _derive(self, units: Iterable[Unit]) -> "Corpus":
        """A corpus of units that were validated here already."""
        derived = Corpus((), labels=self.labels, name=self.name, report=self.report)
        derived.units, derived.labels = tuple(units), self.labels
        return derived
