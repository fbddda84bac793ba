"""Where a consensus is likely to be wrong, judged without gold.

Models are too sure of themselves, because workers err together. So small chances of error are
raised by a square root, and the plain votes have a say beside the model. The weights were chosen
on the validation half of the NER corpus.
"""

from collections import Counter

import numpy as np
import pandas as pd

from crowdlab.consensus import Consensus
from crowdlab.metrics.table import SpanTable, spread

_DISSENT = 0.5


def find_doubts(consensus: Consensus) -> pd.DataFrame:
    """A row for each doubtful range: `position`, `start`, `end`, `label` and `doubt`.

    Doubt adds up roughly like a number of errors. `split` says whether workers differ there.
    """
    parts = [_about_spans(consensus)]
    if consensus.posteriors is not None:
        parts.append(_about_gaps(consensus, consensus.posteriors))
    doubts = pd.concat(parts, ignore_index=True)
    return doubts[doubts["doubt"] > 0]


def _about_spans(consensus: Consensus) -> pd.DataFrame:
    """Chosen spans that lack confidence or votes, and workers' spans that were not chosen."""
    rows = []
    for position, (unit, answer) in enumerate(consensus):
        votes = Counter(span for each in unit.judgments for span in set(each.spans))
        voters = max(1, len(unit.judgments))
        for span in answer.spans:
            against = 1 - votes.pop(span, 0) / voters
            unsure = against if span.confidence is None else max(0, 1 - span.confidence)
            doubt = unsure**0.5 + _DISSENT * against**2
            rows.append((position, span.start, span.end, span.label, doubt, against > 0))
        for span, count in votes.items():
            rows.append(
                (position, span.start, span.end, span.label, _DISSENT * count / voters, True)
            )
    kinds = {
        "position": int,
        "start": int,
        "end": int,
        "label": object,
        "doubt": float,
        "split": bool,
    }
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)


def _about_gaps(consensus: Consensus, posteriors: np.ndarray) -> pd.DataFrame:
    """Tokens outside every span at which one might begin."""
    tokens, chosen = consensus.corpus.tokens, SpanTable(consensus.spans)
    opening = [column for column, tag in enumerate(consensus.tags) if tag.startswith("B-")]
    chance = posteriors[:, opening].sum(axis=1)
    chance[spread(*tokens.touched(chosen.answer, chosen.start, chosen.end))[1]] = 0
    rows = np.flatnonzero(chance > 1e-4)
    labels = np.array([tag[2:] for tag in consensus.tags], object)[opening]
    return pd.DataFrame(
        {
            "position": tokens.bounds.searchsorted(rows, "right") - 1,
            "start": tokens.ranges[rows, 0],
            "end": tokens.ranges[rows, 1],
            "label": labels[posteriors[rows][:, opening].argmax(axis=1)] if opening else None,
            "doubt": np.sqrt(chance[rows]),
            "split": False,
        }
    )
