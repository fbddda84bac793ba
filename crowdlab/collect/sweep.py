"""The three votes against gold at any threshold, and the paper's pooling chi-square test."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from scipy.stats import chi2_contingency

from crowdlab.aggregate.votes import ExperienceVote, SimpleVote, TrustVote, Vote
from crowdlab.core.consensus import Consensus, reaches
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Known
from crowdlab.metrics import Scores, evaluate, evaluate_links

ALL = "(all)"


class Pooling(NamedTuple):
    """A high `p_value` is no evidence of a difference, which is not evidence of equality."""

    crowd: tuple[int, int]  # unique entities, correct and incorrect
    pooled: tuple[int, int]  # the same of their union with the gold
    chi_square: float
    p_value: float


def pooling_test(correct: int, incorrect: int, missed: int, *, yates: bool = False) -> Pooling:
    """Does adding the gold's entities to the crowd's change the share that is correct?

    The table is a reconstruction from the text of Zhai et al. With an empty row or column, the
    statistic is NaN. Only `yates` adds a continuity correction.
    """
    table = (correct, incorrect), (correct + missed, incorrect)
    if not (incorrect and correct + missed):
        return Pooling(*table, float("nan"), float("nan"))
    result = chi2_contingency(table, correction=yates)
    return Pooling(*table, float(result.statistic), float(result.pvalue))


class Sweep:
    """Scores the votes on the units that have gold, or on those `scored` among them.

    Trust comes from the judgments or from `known`; with neither, the trust vote is left out.
    With `links`, the links are scored instead of the spans.
    """

    def __init__(
        self,
        corpus: Corpus,
        scored: Iterable[str] | None = None,
        *,
        known: Known | None = None,
        links: bool = False,
    ) -> None:
        trusted = known or any(j.trust is not None for unit in corpus for j in unit.judgments)
        votes = [SimpleVote(), *([TrustVote()] if trusted else []), ExperienceVote()]
        self.votes: dict[str, Vote] = {v.name: v.fit(corpus, known=known) for v in votes}
        self._links = links
        part = corpus.select(
            corpus.positions[id_] for id_ in (corpus.gold if scored is None else scored)
        )
        self._candidates = {name: v.predict(part, threshold=0) for name, v in self.votes.items()}

    def scores(self, vote: str, threshold: float) -> Scores:
        found = self._candidates[vote]
        if self._links:
            return evaluate_links(replace(found, links=_at(found.links, threshold)))
        return evaluate(Consensus(found.corpus, _at(found.spans, threshold)))

    def table(self, thresholds: Iterable[float] | None = None) -> pd.DataFrame:
        """A row for each vote, threshold and label; by default, at the paper's thresholds."""
        chosen, parts = None if thresholds is None else list(thresholds), []
        for name, vote in self.votes.items():
            for threshold in chosen or vote.sweep:
                scores = self.scores(name, threshold)
                rows = scores.by_label()[["precision", "recall", "f1"]].to_dict("index")
                parts += [
                    {"vote": name, "threshold": threshold, "label": label, **row}
                    for label, row in ({ALL: scores.to_dict()} | rows).items()
                ]
        return pd.DataFrame(parts)

    def pooling(self, vote: str, threshold: float) -> Pooling:
        correct, predicted, _, gold = map(int, self.scores(vote, threshold).by_document.sum(0))
        return pooling_test(correct, predicted - correct, gold - correct)


def _at(answers: Iterable[tuple], threshold: float) -> list[tuple]:
    return [tuple(each for each in one if reaches(each.confidence, threshold)) for one in answers]
