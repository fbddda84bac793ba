"""CRF-MA as an aggregation method: a vote in which each judgment counts as it is believed."""

from collections import Counter
from dataclasses import dataclass
from threading import Event
from typing import Annotated, Any

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.aggregate.restore import restore
from crowdlab.aggregate.token_model import Iterations
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Known
from crowdlab.core.settings import About, Penalty
from crowdlab.core.tags import OUTSIDE, Runs, TagSet, describe_losses, new_label_losses
from crowdlab.core.text import offsets
from crowdlab.inference.chain import Candidates
from crowdlab.taggers.crf_ma.mixture import Mixture, Weighing, expected_tags
from crowdlab.taggers.epochs import run_epochs
from crowdlab.taggers.features import Features
from crowdlab.taggers.lesson import Lesson, Step, answers
from crowdlab.taggers.linear import LinearChain
from crowdlab.taggers.passages import Answers, Passages, judged_runs


@dataclass(eq=False, repr=False, kw_only=True)
class CRFMA(Aggregator):
    """A span's confidence is the chance that the right judgment of its passage holds it.

    Fitting ends once a round changes the likelihood by less than the share `tol`.
    """

    name = "crf-ma"

    max_iter: Iterations = 6
    tol: Annotated[float, About("stop once the likelihood changes by less than this share", 0)] = (
        0.02
    )
    l2: Penalty = 1.0
    sharpness: Annotated[float, About("the power of F1 in a worker's reliability", 1e-12, 50)] = 8.0

    @property
    def workers_(self) -> pd.DataFrame:
        """`accuracy` is the worker's span F1 against the CRF."""
        self._check_fitted()
        frame = pd.DataFrame(
            {
                "judgments": self._judgments.values(),
                "accuracy": self._reliability[:-1] ** (1 / self.sharpness),
            },
            pd.Index(self._judgments, name="worker"),
        )
        return frame[frame["judgments"] > 0]

    def _fit(
        self, corpus: Corpus, known: Known, start: Aggregator | None, progress: Progress
    ) -> None:
        self._check_settings()
        training, settled = answers(corpus, None, known), Event()
        self._tagset = TagSet(training.labels)
        mixture = Mixture(training, self._tagset, self.l2, self.sharpness)
        losses: list[Any] = []

        def report(step: Step) -> None:
            if losses and abs(step.loss - losses[-1]) < self.tol * losses[-1]:
                settled.set()
            losses.append(step.loss)
            progress(len(losses), self.max_iter)

        run_epochs(
            mixture, Lesson(training, None, False, None, report, settled), self.max_iter, 1, {}
        )
        counts = Counter(judgment.worker for unit in corpus for judgment in unit.judgments)
        reliability = dict(zip(mixture.workers, mixture.reliability, strict=False))
        prior = mixture.reliability[-1]
        self._judgments = dict(sorted(counts.items()))
        self._reliability = np.array([*(reliability.get(w, prior) for w in self._judgments), prior])
        self._chain = mixture.chain
        self.n_iter_, self.converged_ = len(losses), settled.is_set()

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        tagset, passages = self._tagset, Passages.of(corpus)
        given = Answers.of(corpus, passages, tagset, tuple(self._judgments))
        scores, transitions = self._chain.scores(passages), self._chain.transitions
        shares = Weighing.of(scores, transitions, self._reliability, passages, given, tagset).shares
        posteriors = expected_tags(given, shares, scores.shape)
        posteriors[posteriors.sum(axis=1) == 0, OUTSIDE] = 1  # nobody looked
        runs = judged_runs(corpus, tagset)
        found = _weighted_spans(corpus, runs, passages, given, shares)
        spans = found.above(0.5 if threshold is None else threshold).spans(corpus, tagset)
        losses = runs.losses + new_label_losses(corpus, tagset.labels)
        return Consensus(
            corpus,
            restore(corpus, spans),
            tags=tagset.names,
            posteriors=posteriors,
            notes=describe_losses(losses),
            losses=losses,
        )

    def _state(self) -> dict[str, Any]:
        return {
            **vars(self._chain),
            "features": self._chain.features.values,
            "labels": self._tagset.labels,
            "judgments": list(self._judgments.items()),
            "reliability": self._reliability,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._chain = LinearChain(
            Features(state["features"]), state["weights"], state["transitions"]
        )
        self._tagset, self._judgments = TagSet(state["labels"]), dict(state["judgments"])
        self._reliability = state["reliability"]


def _weighted_spans(
    corpus: Corpus, runs: Runs, passages: Passages, given: Answers, shares: np.ndarray
) -> Candidates:
    """Every marked span, with its judgments' shares in the passage where it starts."""
    counts = [len(unit.judgments) for unit in corpus]
    unit = np.repeat(np.arange(len(corpus)), counts)
    passage = passages.bounds.searchsorted(runs.first, "right") - 1
    answer = given.passage.searchsorted(passage) + runs.owner - offsets(counts)[unit[runs.owner]]
    table = np.stack([runs.first, runs.stop, runs.label], axis=1)
    distinct, place = np.unique(table, axis=0, return_inverse=True)
    first, stop, label = distinct.T
    return Candidates(first, stop, label, np.bincount(place.ravel(), shares[answer]).clip(max=1))
