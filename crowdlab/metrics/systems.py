"""Scores for the systems that wrote the texts, from the errors that raters marked in them."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Span
from crowdlab.metrics.bootstrap import RESAMPLES, bounds, resample

MQM_WEIGHTS = {
    "Major": 5,
    "Minor": 1,
    "Neutral": 0,
    "Minor/Fluency/Punctuation": 0.1,
    "Major/Non-translation": 25,
}
"""As in Freitag et al. (2021). A key is a severity, perhaps followed by the start of a label."""

_SEGMENT = ("doc_id", "seg_id", "doc_seg_id", "global_seg_id", "source")


class SystemScores:
    """A system's score is the mean penalty of its texts, and a text's the mean over its raters.

    No consensus is needed: raters who mark different errors may still rank the systems alike.
    `system` is a field of the units' metadata, and `severity` an attribute of the spans. Texts are
    compared where they share a document and the fields in `segment`, by default those of MQM.
    """

    def __init__(
        self,
        corpus: Corpus,
        weights: Mapping[str, float] = MQM_WEIGHTS,
        *,
        system: str = "system",
        severity: str = "severity",
        segment: Sequence[str] = _SEGMENT,
    ) -> None:
        rules = sorted(((key.casefold(), w) for key, w in weights.items()), reverse=True)
        rows = []
        for unit in corpus:
            meta = unit.meta or {}
            if system not in meta or meta.keys().isdisjoint(segment):
                raise InputError(
                    f"Text {unit.id!r} of {corpus.name} needs the field {system!r}, and one of "
                    f"{', '.join(segment)}. Name its own fields with system= and segment=."
                )
            place = str((unit.doc, *map(meta.get, segment)))
            for each in unit.judgments:
                penalty = sum(_weight(span, severity, rules) for span in each.spans)
                rows.append((meta[system], place, unit.id, each.worker, penalty))
        self.ratings = pd.DataFrame(rows, columns=["system", "segment", "id", "worker", "penalty"])
        self._by_segment = self.ratings.pivot_table("penalty", "segment", "system")

    def table(self) -> pd.DataFrame:
        """Each system's `score`, the lowest first, with a 95% interval from resampled segments."""
        return _means(self._by_segment).sort_values("score")

    def differences(self) -> pd.DataFrame:
        """For each two systems, how much higher the `worse` scores than the `better` on the
        segments that both have. A hard segment is hard for both, so this interval is narrower."""
        scores, pairs = self._by_segment, combinations(self.table().index, 2)
        gaps = pd.DataFrame({pair: scores[pair[1]] - scores[pair[0]] for pair in pairs})
        if gaps.empty:
            raise InputError("Only one system was rated, so there is nothing to compare it with.")
        table = _means(gaps).rename(columns={"score": "gap"}).rename_axis(["better", "worse"])
        return table.assign(clear=table["low"] > 0)

    def by_worker(self) -> pd.DataFrame:
        """The score that each rater (columns) gives each system, on the texts that they rated."""
        return self.ratings.pivot_table("penalty", "system", "worker").loc[self.table().index]


def _weight(span: Span, severity: str, rules: Sequence[tuple[str, float]]) -> float:
    """The `rules` are sorted so that a key comes before any shorter one that it starts with."""
    grade = (span.attributes or {}).get(severity, span.label)
    kind = f"{grade}/{span.label}".casefold()
    for key, weight in rules:
        if kind.startswith(key if "/" in key else f"{key}/"):
            return weight
    raise InputError(f"The {severity} {grade!r} has no weight. Give it one in `weights`.")


def _means(by_segment: pd.DataFrame) -> pd.DataFrame:
    totals = np.stack([by_segment.fillna(0), by_segment.notna()], axis=-1)
    draws = resample(totals, RESAMPLES, seed=0)
    low, high = bounds(draws[..., 0] / np.where(draws[..., 1] > 0, draws[..., 1], np.nan))
    columns = {"score": by_segment.mean(), "low": low, "high": high, "segments": by_segment.count()}
    return pd.DataFrame(columns)
