"""Workers who share their oddities. Two careful workers agree too, but they err apart."""

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.metrics.bootstrap import wilson
from crowdlab.metrics.pairs import Judgments, scaled
from crowdlab.metrics.table import ones_at

_SHARED_SPANS, _SHARED_ODDITIES = 0.75, 0.6
_IDENTICAL_SPANS = 100  # with no third worker to compare, only a long flawless match is suspect


def find_copies(corpus: Corpus) -> pd.DataFrame:
    """A row for each `worker` of each suspect pair, since answers cannot tell who copied, with the
    `reason`. Unless the worker `errs_alike`, the two only never differ."""
    counts = _compare_couples(corpus)
    spans = wilson(counts["both"], counts["both"] + counts["one"])[0]
    oddities = wilson(counts["odd_both"], counts["odd_both"] + counts["odd_one"])[0]
    counts["alike"] = (spans > _SHARED_SPANS) & (oddities > _SHARED_ODDITIES)
    identical = (counts["both"] >= _IDENTICAL_SPANS) & (counts["one"] == 0)
    rows = []
    for row in counts[counts["alike"] | identical].itertuples():
        evidence = (
            f"{row.odd_both:,} of their {row.odd_both + row.odd_one:,} departures from the others"
            if row.alike
            else f"every one of their {row.both:,} spans"
        )
        for worker, other in (row.Index, row.Index[::-1]):
            reason = f"Shares with {other} {evidence}: one may copy the other."
            rows.append((worker, reason, row.alike))
    return pd.DataFrame(rows, columns=["worker", "reason", "errs_alike"])


def _compare_couples(corpus: Corpus) -> pd.DataFrame:
    """For each two workers, the spans that `both` or only `one` marked, and likewise oddities.

    An oddity is to mark a span that no third worker marked, or to omit one that most did.
    """
    judgments = Judgments(corpus)
    (table, chosen), couples = judgments.choices, judgments.by_couple
    votes, thirds = chosen.sum(axis=0), judgments.sizes[table.answer] - 2

    def marked_by(among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many of these spans one and both of each couple marked."""
        own = scaled(chosen, among)
        both = couples.common(own, own) / 2
        return couples.each(own.sum(axis=1)) - 2 * both, both

    one, both = marked_by(votes > 0)
    judged = thirds > 0
    usual = judged & (votes > thirds / 2)
    due = np.bincount(table.answer, usual, len(corpus))
    blank = np.flatnonzero(chosen.sum(axis=1) == 0)
    blanks = ones_at(blank, judgments.unit[blank], (len(judgments), len(corpus)))
    # Two blanks prove nothing.
    at_stake = (couples.each(due[judgments.unit]) - couples.common(scaled(blanks, due), blanks)) / 2
    added_by_both = marked_by(judged & (votes == 2))[1]
    added_by_one = marked_by(judged & (votes == 1))[0]
    omitted_by_one = marked_by(judged & (votes - 1 > thirds / 2))[0]
    counts = {
        "both": both,
        "one": one,
        "odd_both": added_by_both + at_stake - sum(marked_by(usual)),
        "odd_one": added_by_one + omitted_by_one,
    }
    names = np.array(corpus.workers, object)
    index = pd.MultiIndex.from_arrays([names[couples.first], names[couples.second]])
    return pd.DataFrame(counts, index).astype(int)
