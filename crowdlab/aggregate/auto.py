"""The default method: a vote on whole spans, which it leaves only on evidence."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from crowdlab.aggregate.base import Aggregator, Progress, fingerprints
from crowdlab.aggregate.decode.answers import Weighed
from crowdlab.aggregate.decode.candidates import LEAST_CONFIDENCE, Candidates
from crowdlab.aggregate.decode.tally import on_tokens
from crowdlab.aggregate.stages import stored
from crowdlab.aggregate.stages.chain import HabitChain, NoReading
from crowdlab.aggregate.stages.evidence import Evidence
from crowdlab.aggregate.stages.explaining import describe_roles, explain
from crowdlab.aggregate.stages.features import Features
from crowdlab.aggregate.stages.habits import Habits
from crowdlab.aggregate.stages.learning import Lessons, Verdicts
from crowdlab.aggregate.stages.roles import Crowd
from crowdlab.aggregate.stages.scoring import Scorer
from crowdlab.aggregate.stages.selecting import Selector, best_threshold, histogram
from crowdlab.aggregate.token_model import Iterations, Layers, Prior, Tolerance
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.flat import FlatSpans
from crowdlab.core.records import Check, Known, Span
from crowdlab.core.settings import About
from crowdlab.inference.shards import InMemory, Shards

if TYPE_CHECKING:
    import pandas as pd

# The latest fit's evidence for each corpus in memory, so that learning needs no chain. Each fit has
# a `reading_` of its own, by which it is known.
_GATHERED: WeakKeyDictionary[Corpus, tuple[object, Evidence]] = WeakKeyDictionary()


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(Aggregator):
    """One method for every crowd. It needs no gold, and learns from any that it is given.

    Its `stages` find the workers' roles, fit a chain of tags, list the candidate spans, score them,
    and select among them:

        p(span) = (1 - g) × the weighted vote on exactly it + g × the chain's probability of it
        log odds += what checked answers teach

    A span that 40% of the workers marked is kept unless p < 0.3, and another is added if p > 0.5.
    The chain follows Nguyen et al. (ACL 2017) and Simpson and Gurevych (EMNLP 2019).

    >>> import crowdlab
    >>> corpus = crowdlab.read("sample")
    >>> model = Auto().fit(corpus)
    >>> round(crowdlab.evaluate(model.predict(corpus[40:])).f1, 2)
    0.83
    >>> taught = model.learn(corpus, known=corpus[:40].gold)
    >>> round(crowdlab.evaluate(taught.predict(corpus[40:])).f1, 2)
    0.93
    """

    name = "auto"
    runs_on_shards = True
    learns_quickly = True
    grid = {"tempering": (0.0, 3.5), "vote_share": (0.0, 0.5, 0.75)}
    pools_labels: ClassVar[bool] = True

    max_iter: Iterations = 2
    tol: Tolerance = 1e-3
    abstaining: Collection[str] = ()
    layers: Layers = None
    smoothing: Prior = 5.0
    borrowing: Annotated[float, About("votes that each worker borrows from the crowd", 0)] = 20.0
    attention: Annotated[float, About("how much less a worker who skips text counts", 0)] = 3.0
    repeats: Annotated[bool, About("model that a worker misses a word again")] = True
    crowd: Annotated[float, About("the most independent votes on a token", 1)] = 5.0
    text: Annotated[bool, About("learn which words the spans hold")] = True
    tempering: Annotated[float, About("how far a crowd that misses yields to the text", 0)] = 3.5
    vote_share: Annotated[float, About("the vote's say against the chain; 0 is none", 0, 1)] = 0.5
    flexibility: Annotated[float, About("how far checked answers may move a score", 1e-3)] = 1.0
    detect: Annotated[bool, About("recognise rules, and workers who mark without reading")] = True

    def fit_shards(
        self,
        parts: Shards,
        known: Known | None = None,
        *,
        start: Aggregator | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Fit on corpora that need not be in memory, or on this machine."""
        self._check_settings()
        self._forget()
        self.chain_, self.reading_ = self._new_chain(), NoReading()
        layers = self.chain_.find_layers(parts, {})
        self.crowd_ = Crowd.of(parts, layers, self.chain_.roles_, self.detect)
        self.chain_.roles_ = self.crowd_.roles
        self.chain_.fit_layers(parts, layers, {}, getattr(start, "chain_", None), progress)
        self.scorer_ = Scorer.of(self.crowd_, self.vote_share)
        self.selector_ = Selector.of(self.crowd_, self.vote_share)
        self._teach(parts, _as_checks(known or {}))
        self.n_iter_, self.converged_ = self.chain_.n_iter_, self.chain_.converged_

    def learn(
        self, corpus: Corpus, known: Known | None = None, checks: Sequence[Check] = ()
    ) -> Self:
        self._check_fitted()
        checks = [*_as_checks(known or {}), *(c for c in checks if c.unit_id not in (known or {}))]
        for check in checks:
            corpus.check_known({check.unit_id: check.spans})
        taught = copy(self)
        taught._teach(self._split(corpus), checks)
        taught.learned_from_ = fingerprints(corpus, {check.unit_id for check in checks})
        return taught

    def weigh(self, corpus: Corpus) -> Weighed:
        """The candidates as arrays."""
        parts = self._split(corpus).map(self._weigh_part)
        return Weighed.join(corpus, list(parts), self.chain_.reconciles_layers)

    def candidates(self, corpus: Corpus) -> "pd.DataFrame":
        self._check_fitted()
        return self.weigh(corpus).to_frame(corpus)

    def explain(self, corpus: Corpus, position: int, span: Span) -> "pd.DataFrame":
        """The evidence adds up to the span's lead over its threshold. The row "text" is the chain,
        which reads the words together with the votes."""
        self._check_fitted()
        self.chain_.layer_of(span.label)
        span.check(len(corpus[position].text))
        document = corpus.document_of(position)
        place = np.array([document.positions[corpus[position].id]])
        flat, labels = FlatSpans.of([[span]]), self.chain_.labels
        _, keys = on_tokens(flat, *document.tokens.touched(place, flat.start, flat.end), labels)
        if not len(keys):
            raise InputError("This span covers no token. Choose one that does.")
        evidence = self._gather(document, keys)
        found, row = self._select(document, evidence), evidence.tally.keys.searchsorted(keys[0])
        taught = bool(self.lessons_.corrections)
        return explain(corpus[position], evidence, found, int(row), self.scorer_, taught)

    @property
    def assumptions_(self) -> list[str]:
        return describe_roles(self.crowd_.roles, self.abstaining)

    @property
    def workers_(self) -> "pd.DataFrame":
        self._check_fitted()
        return self.chain_.workers_

    def confusion(self, worker: str) -> "pd.DataFrame":
        self._check_fitted()
        return self.chain_.confusion(worker)

    def _fit(
        self, corpus: Corpus, known: Known, start: Aggregator | None, progress: Progress
    ) -> None:
        self.fit_shards(self._split(corpus), known, start=start, progress=progress)

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        return self.weigh(corpus).to_consensus(corpus, threshold)

    def _new_chain(self) -> HabitChain:
        shared = "max_iter", "tol", "abstaining", "layers", "text", "crowd", "tempering"
        habits = Habits(self.smoothing, self.borrowing, self.attention, self.repeats)
        settings = {name: getattr(self, name) for name in shared}
        return HabitChain(habits=habits, pools=self.pools_labels, **settings)

    def _split(self, corpus: Corpus) -> Shards:
        return InMemory.split(corpus) if self.runs_on_shards else InMemory([corpus])

    def _weigh_part(self, corpus: Corpus) -> Weighed:
        evidence = self._evidence(corpus)
        return Weighed(self._select(corpus, evidence), evidence.posteriors, evidence.losses)

    def _gather(self, corpus: Corpus, also: ArrayLike = ()) -> Evidence:
        reading = self.reading_.scores(corpus, self.chain_)
        proposed = self.chain_.weigh_part(corpus, LEAST_CONFIDENCE, reading)
        return Evidence.of(corpus, proposed, self.crowd_, self.scorer_.tempering, also)

    def _evidence(self, corpus: Corpus) -> Evidence:
        latest = _GATHERED.get(corpus)
        if latest is None or latest[0] is not self.reading_:
            latest = _GATHERED[corpus] = self.reading_, self._gather(corpus)
        return latest[1]

    def _features(self, corpus: Corpus, evidence: Evidence) -> Features:
        if "features" not in evidence.derived:
            prior, usage = self.scorer_(evidence)[0], self.chain_.usage(corpus)
            vectors = self.reading_.vectors(corpus, evidence)
            features = Features.of(corpus, evidence, self.crowd_, prior, usage, vectors)
            evidence.derived["features"] = features
        return evidence.derived["features"]

    def _score(self, corpus: Corpus, evidence: Evidence) -> Candidates:
        rows = self.scorer_(evidence)
        if self.lessons_.corrections:
            rows = self.lessons_.correct(self._features(corpus, evidence), rows)
        return evidence.scored(rows)

    def _select(self, corpus: Corpus, evidence: Evidence) -> Candidates:
        selector = self.selector_.trusting(self.lessons_.weight, self.lessons_.threshold)
        return selector(self._score(corpus, evidence), evidence.tally)

    def _teach(self, parts: Shards, checks: Sequence[Check]) -> None:
        self.lessons_ = Lessons()
        if checks:
            examples = list(parts.map(self._examples, checks))
            self.lessons_, missed = Lessons.fit(examples, self.crowd_, self.flexibility)
            threshold = best_threshold(parts.sum(self._histogram), missed)
            self.lessons_ = replace(self.lessons_, threshold=threshold)

    def _examples(
        self, corpus: Corpus, checks: Sequence[Check]
    ) -> tuple[Features, np.ndarray, Verdicts]:
        evidence = self._evidence(corpus)
        verdicts = Verdicts.of(corpus, evidence, checks)
        features, priors = self._features(corpus, evidence), self.scorer_(evidence)
        return features[verdicts.rows], priors[:, verdicts.rows], verdicts

    def _histogram(self, corpus: Corpus) -> np.ndarray:
        return histogram(self._score(corpus, self._evidence(corpus)))

    def _state(self) -> dict[str, Any]:
        stages = stored.to_state(self.crowd_, self.scorer_, self.selector_, self.lessons_)
        return self.chain_._state() | {"stages": stages}

    def _restore(self, state: dict[str, Any]) -> None:
        stages = stored.from_state(state, self.abstaining, self.vote_share)
        self.crowd_, self.scorer_, self.selector_, self.lessons_ = stages
        self.chain_, self.reading_ = self._new_chain(), NoReading()
        self.chain_.n_iter_, self.chain_.converged_ = self.n_iter_, self.converged_
        self.chain_._restore(state, self.crowd_.roles)


def _as_checks(known: Known) -> list[Check]:
    return [Check(unit_id, 0, 2**31 - 1, spans) for unit_id, spans in known.items()]
