"""The simple, trust and experience votes of Zhai et al. (JMIR 2013), on whole spans and links.

A candidate's score is the summed weight of the workers who marked exactly it, divided by the
number of judgments of its unit. Nothing is projected to tags, so overlapping and discontinuous
spans survive.

Zhai, Lingren, Deleger, Li, Kaiser, Stoutenborough and Solti, "Web 2.0-Based Crowdsourcing for
High-Quality Gold Standard Development in Clinical Natural Language Processing", JMIR 2013.
"""

import math
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.aggregate.decode.whole_vote import Weigh, tally
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Known, Link, Span, Unit
from crowdlab.core.settings import check_threshold

if TYPE_CHECKING:
    import pandas as pd


class Vote(Aggregator):
    """What the three votes share. A span's or link's confidence is its score."""

    weighs_workers = False
    sweep: ClassVar[tuple[float, ...]] = (0.18, 0.24, 0.30, 0.36)
    """The thresholds that the paper tries."""
    grid: ClassVar = {"threshold": sweep}

    threshold: float
    weights_: dict[str, float]

    @abstractmethod
    def _weights(self, corpus: Corpus, known: Known) -> dict[str, float]:
        """Each active worker's weight."""

    @abstractmethod
    def _weigher(self, corpus: Corpus) -> Weigh:
        """The weight of a judgment of `corpus`, whose workers the fit may not have met."""

    @property
    def workers_(self) -> "pd.DataFrame":
        """`accuracy` is the F1 of the worker's spans against the vote; `weight` their say in it."""
        import pandas as pd

        self._check_fitted()
        columns = {"judgments": self._judgments, "accuracy": self._f1, "weight": self.weights_}
        return pd.DataFrame(columns).sort_index().rename_axis("worker")

    def _fit(
        self, corpus: Corpus, known: Known, start: Aggregator | None, progress: Progress
    ) -> None:
        check_threshold(self.threshold)
        self._judgments = dict(_count_judgments(corpus))
        self.weights_ = self._weights(corpus, known)
        self._f1 = _f1_by_worker(self._predict(corpus, None))
        self.n_iter_, self.converged_ = 0, True

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        weigh, least = self._weigher(corpus), self.threshold if threshold is None else threshold
        tallies = (tally(unit, weigh, lambda judgment: judgment.spans, least) for unit in corpus)
        spans = [
            tuple(sorted(Span(s.start, s.end, s.label, s.fragments, v) for s, v in t.items()))
            for t in tallies
        ]
        return Consensus(corpus, spans)

    def complete(self, consensus: Consensus, threshold: float | None) -> Consensus:
        weigh = self._weigher(consensus.corpus)
        least = self.threshold if threshold is None else threshold

        def surviving(unit: Unit, spans: tuple[Span, ...]) -> tuple[Link, ...]:
            place = {span: index for index, span in enumerate(spans)}
            links = (
                Link(label, place[head], place[tail], score)
                for (label, head, tail), score in tally(unit, weigh, Judgment.linked, least).items()
                if head in place and tail in place
            )
            return tuple(sorted(links))

        links = list(map(surviving, consensus.corpus, consensus.spans))
        return self.questions_.answer(replace(consensus, links=links), keep_links=True)

    def _state(self) -> dict[str, Any]:
        return {"weights": self.weights_, "judgments": self._judgments, "f1": self._f1}

    def _restore(self, state: dict[str, Any]) -> None:
        self.weights_, self._judgments, self._f1 = state["weights"], state["judgments"], state["f1"]


class SimpleVote(Vote):
    """Every worker weighs 1, so at the default threshold two of five carry a span.

        score = Σ 1 / J, over the workers who marked exactly the span, of the unit's J

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> round(crowdlab.evaluate(SimpleVote().fit_predict(corpus)).f1, 2)
    0.82
    """

    name = "simple-vote"
    sweep = (0.2, 0.4, 0.6, 0.8)
    grid: ClassVar = {"threshold": sweep}

    def __init__(self, threshold: float = 0.4) -> None:
        self.threshold = threshold

    def _weights(self, corpus: Corpus, known: Known) -> dict[str, float]:
        return dict.fromkeys(self._judgments, 1.0)

    def _weigher(self, corpus: Corpus) -> Weigh:
        return lambda judgment: 1.0


class TrustVote(Vote):
    """A judgment weighs its own `trust`, or else the share of `known` units that its worker
    matched exactly. A worker with neither weighs the mean of those who have one.

        score = Σ trust / J, over the workers who marked exactly the span, of the unit's J

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> model = TrustVote().fit(corpus, known=corpus[:40].gold)
    >>> round(crowdlab.evaluate(model.predict(corpus[40:])).f1, 2)
    0.63
    """

    name = "trust-vote"

    def __init__(self, threshold: float = 0.24) -> None:
        self.threshold = threshold

    def _weights(self, corpus: Corpus, known: Known) -> dict[str, float]:
        given, matched = defaultdict(list), defaultdict(list)
        for unit in corpus:
            for judgment in unit.judgments:
                if judgment.trust is not None:
                    given[judgment.worker].append(judgment.trust)
                if unit.id in known:
                    matched[judgment.worker].append(set(judgment.spans) == set(known[unit.id]))
        trust = {worker: _mean(values) for worker, values in (matched | given).items()}
        if not trust:
            raise InputError(
                f"trust-vote needs each worker's trust, and {corpus.name} has neither `trust` on "
                "its judgments nor judged gold texts. Add gold (--gold PATH, or "
                "fit(corpus, known=corpus.gold) in Python), or choose simple-vote."
            )
        self._measured = sorted(trust)
        typical = _mean(trust.values())
        return {worker: trust.get(worker, typical) for worker in self._judgments}

    def _weigher(self, corpus: Corpus) -> Weigh:
        typical = _mean(self.weights_.values())
        return lambda each: (
            self.weights_.get(each.worker, typical) if each.trust is None else each.trust
        )

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        consensus = super()._predict(corpus, threshold)
        bare = {each.worker for unit in corpus for each in unit.judgments if each.trust is None}
        if guessed := bare.difference(self._measured):
            consensus.notes.append(
                f"Workers with no trust and no gold text: {len(guessed):,}. They weigh the mean "
                f"trust of the others, {_mean(self.weights_.values()):.2f}."
            )
        return consensus

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"measured": self._measured}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._measured = state["measured"]


class ExperienceVote(Vote):
    """A worker counts for more, the more judgments u they gave; the busiest one gave m.

        score = Σ (log(1 + u) / log(1 + m)) / J, or with `scale="linear"` Σ (u / m) / J

    The logarithmic form is a reconstruction: the paper names a logarithm, but its formula is in
    an appendix that is not available.

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> round(crowdlab.evaluate(ExperienceVote().fit_predict(corpus)).f1, 2)
    0.81
    """

    name = "experience-vote"

    def __init__(self, threshold: float = 0.24, scale: Literal["log", "linear"] = "log") -> None:
        self.threshold = threshold
        self.scale = scale

    def _weights(self, corpus: Corpus, known: Known) -> dict[str, float]:
        if self.scale not in ("log", "linear"):
            raise InputError(f"The scale is {self.scale!r}. Choose 'log' or 'linear'.")
        return self._scaled(self._judgments)

    def _weigher(self, corpus: Corpus) -> Weigh:
        weights = self._scaled(_count_judgments(corpus)) | self.weights_
        return lambda judgment: weights[judgment.worker]

    def _scaled(self, counts: dict[str, int]) -> dict[str, float]:
        scale: Callable[[int], float] = math.log1p if self.scale == "log" else float
        most = scale(max(self._judgments.values()))
        return {worker: min(1.0, scale(count) / most) for worker, count in counts.items()}


def _mean(values: Iterable[float]) -> float:
    values = list(values)
    return math.fsum(values) / len(values)


def _count_judgments(corpus: Corpus) -> Counter[str]:
    return Counter(judgment.worker for unit in corpus for judgment in unit.judgments)


def _f1_by_worker(consensus: Consensus) -> dict[str, float]:
    shared: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for unit, answer in consensus:
        for judgment in unit.judgments:
            marked = set(judgment.spans)
            shared[judgment.worker] += 2 * len(marked.intersection(answer.spans))
            total[judgment.worker] += len(marked) + len(answer.spans)
    return {worker: shared[worker] / count if count else 1.0 for worker, count in total.items()}
