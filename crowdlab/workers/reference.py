"""The experts' answers as a measure: of anyone's work, and of the gap between two pieces of it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span
from crowdlab.metrics.matching import Match, match_spans
from crowdlab.metrics.scores import measures, resampling_groups
from crowdlab.workers.candidates import Work

TOTALS = ["credit", "spans", "found", "expert_spans"]
_MOST_UNCHECKED = 2000


class Reference:
    """`checked` has each expert's spans by position, without the texts that were examples."""

    def __init__(self, corpus: Corpus, experts: Mapping[str, Work], match: Match) -> None:
        self.corpus, self.match = corpus, match
        self.checked: dict[int, dict[str, Sequence[Span]]] = {}
        for expert, work in experts.items():
            for position, spans in work.items():
                if not corpus.units[position].is_example:
                    self.checked.setdefault(position, {})[expert] = spans

    def compare(self, works: Mapping[str, Work]) -> pd.DataFrame:
        """A row of `TOTALS` for each `name`, `position` and other `expert` who did that text."""
        rows = [
            (name, position, expert)
            for name, work in works.items()
            for position in sorted(work)
            for expert in self.checked.get(position, ())
            if expert != name
        ]
        table = pd.DataFrame(rows, columns=["name", "position", "expert"]).astype({"position": int})
        table[TOTALS] = self._totals(
            table["position"].tolist(),
            [works[name][position] for name, position, _ in rows],
            [self.checked[position][expert] for _, position, expert in rows],
        )
        return table

    def shared_texts(self, works: Sequence[Work]) -> list[int]:
        """The checked texts that all of them did, and enough of the others to fit a method on."""
        shared = set(works[0]).intersection(*works)
        others = sorted(shared.difference(self.checked))
        step = 1 + len(others) // _MOST_UNCHECKED
        return sorted([*shared.intersection(self.checked), *others[::step]])

    def gap(self, ours: Work, theirs: Work, tail: float = 0.025) -> dict[str, float]:
        """Our `f1`, and its `gap` to theirs on the same texts, between `low` and `high`. Each
        bound fails with the chance `tail`.

        The variance is the jackknife's over documents. A small sample may hold none of the spans
        on which the two differ, so it is never less than McNemar's for the share of such spans in
        all the texts, checked or not.
        """
        texts = sorted(ours.keys() & theirs.keys())
        pairs = [(p, spans) for p in texts for spans in self.checked.get(p, {}).values()]
        positions, right = [p for p, _ in pairs], [spans for _, spans in pairs]
        checked, text = np.unique(np.array(positions, int), return_inverse=True)
        groups = resampling_groups(self.corpus.document_numbers[checked])[text]
        count = groups.max(initial=-1) + 1
        totals = np.zeros((count, 2, len(TOTALS)))
        for side, work in enumerate((ours, theirs)):
            own = self._totals(positions, [work[position] for position in positions], right)
            np.add.at(totals[:, side], groups, own)
        whole = totals.sum(axis=0)
        f1, other = measures(whole)[:, 2]
        # Each span is counted once for each expert, but is only one piece of evidence.
        spans = whole[:, 1::2].sum() / 2 * len(checked) / max(len(pairs), 1)
        reach = np.nan
        if count > 1 and spans:
            without_one = np.nan_to_num(measures(whole - totals)[..., 2])
            jackknife = (count - 1) * np.diff(without_one).var()
            between = self._totals(texts, [ours[p] for p in texts], [theirs[p] for p in texts])
            alike, marked = between[:, 0::2].sum(), between[:, 1::2].sum()
            discord = (marked - alike + 1) / (marked + 1)  # as if one more span differed
            reach = stdtrit(count - 1, 1 - tail) * np.sqrt(max(jackknife, discord / spans))
        low, high = np.clip([f1 - other - reach, f1 - other + reach], -1, 1)
        return {"texts": len(checked), "f1": f1, "gap": f1 - other, "low": low, "high": high}

    def _totals(
        self, positions: list[int], given: list[Sequence[Span]], right: list[Sequence[Span]]
    ) -> np.ndarray:
        texts = [self.corpus.units[position].text for position in positions]
        sides = match_spans(texts, given, right, self.match)
        return np.hstack([side.totals(np.arange(len(texts)), len(texts)) for side in sides])


def in_points(gap: float, low: float, high: float) -> str:
    """
    >>> in_points(0.031, -0.004, 0.066)
    '+3.1 points (-0.4 to +6.6)'
    """
    bounds = "" if np.isnan(low) else f" ({100 * low:+.1f} to {100 * high:+.1f})"
    return f"{100 * gap:+.1f} points{bounds}"
