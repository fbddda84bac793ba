"""Each worker's scores, errors and flags."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known
from crowdlab.metrics import KINDS, Match, find_errors, question_scores, usual_match
from crowdlab.metrics.bootstrap import cautious_intervals
from crowdlab.metrics.diagnosis import Diagnosis
from crowdlab.metrics.scores import MEASURES, measures
from crowdlab.workers.flags import find_flags
from crowdlab.workers.leave_out import References, find_references

NO_SPAN = "(none)"


class WorkerAnalysis:
    """Scores each judgment against the right answer where that is known, and elsewhere against
    the consensus that `model`'s method reaches when it is refitted without that worker.

    The right answers are the corpus's gold, unless `use_gold` is off, and the `known` ones.
    `diagnosis` may give the corpus's, which then need not be made again.

    - `table`: a row for each worker, with scores, 95% intervals and flags
    - `by_label`: their scores for each label
    - `errors`: a row for each error; `error_counts` has each worker's number of each kind
    - `flags`: a row for each flag, with its reason
    - `by_question`: their accuracy on each attribute, label of whole texts, and on links
    """

    def __init__(
        self,
        corpus: Corpus,
        model: Aggregator,
        *,
        use_gold: bool = True,
        known: Known | None = None,
        match: Match | None = None,
        progress: Progress | None = None,
        diagnosis: Callable[[], Diagnosis] | None = None,
    ) -> None:
        right = {**(corpus.gold if use_gold else {}), **(known or {})}
        corpus.check_known(right)
        self.corpus, self._use_gold = corpus, use_gold
        self.match = match or usual_match(corpus)
        self.against = _describe(corpus, model, right)
        self.references = find_references(
            corpus, model, right, known or {}, progress or (lambda *_: None)
        )
        self._index = pd.Index(corpus.workers, name="worker")

        own = partial(Diagnosis, corpus, right)
        self.flags = find_flags(self.references, own if right else diagnosis or own)
        self.by_label = _label_scores(self.references, self.match)
        self.table = self._table(model)

    def __repr__(self) -> str:
        flagged = self.flags["worker"].nunique()
        return f"<WorkerAnalysis: {len(self.table)} workers, {flagged} flagged. {self.against}>"

    @cached_property
    def errors(self) -> pd.DataFrame:
        errors = find_errors(self.references.given, self.references.reference)
        rows = errors.pop("answer").to_numpy()
        errors.insert(0, "position", self.references.position[rows])
        errors.insert(0, "worker", self.references.names(rows))
        return errors

    @cached_property
    def error_counts(self) -> pd.DataFrame:
        counts = self.errors.groupby(["worker", "kind"]).size().unstack(fill_value=0)
        return counts.reindex(self._index, columns=list(KINDS), fill_value=0)

    @cached_property
    def _labelled(self) -> pd.DataFrame:
        """The `count` of each `worker`, right `label` and `given` label; NaN stands for no span."""
        spans, _ = self.references.credits("exact")
        hit = spans.credit == 1
        worker, label = self.references.names(spans.answer[hit]), spans.label[hit]
        hits = pd.DataFrame({"worker": worker, "label": label, "given": label})
        return pd.concat([hits, self.errors[hits.columns]]).value_counts(dropna=False).reset_index()

    @cached_property
    def by_question(self) -> pd.DataFrame:
        return question_scores(self.corpus if self._use_gold else self.corpus.without_gold())

    def confusion(self, worker: str) -> pd.DataFrame:
        """How often a span with each right label (rows) got each label (columns) or none."""
        if worker not in self._index:
            raise InputError(f"{self.corpus.name} has no worker {worker!r}. Check the spelling.")
        used = {*self.corpus.labels, *self._labelled["label"].dropna().unique()}
        labels = [*sorted(used - {NO_SPAN}), NO_SPAN]
        own = self._labelled[self._labelled["worker"] == worker].fillna(NO_SPAN)
        rows, columns = pd.Index(labels, name="label"), pd.Index(labels, name="given")
        counts = np.zeros((len(labels), len(labels)), int)
        cells = rows.get_indexer(own["label"]), columns.get_indexer(own["given"])
        np.add.at(counts, cells, own["count"].to_numpy(int))
        return pd.DataFrame(counts, rows, columns)

    def _table(self, model: Aggregator) -> pd.DataFrame:
        sizes = [(each.worker, 1, len(each.spans)) for u in self.corpus for each in u.judgments]
        table = pd.DataFrame(sizes, columns=["worker", "units", "spans"]).groupby("worker").sum()
        table = table.reindex(self._index, fill_value=0)
        table["scored_units"] = self.references.by_worker(np.arange(len(self.references.worker)))
        columns = [name + edge for name in MEASURES for edge in ("", "_low", "_high")]
        table[columns] = _scores(self.references, self.match).reshape(-1, len(columns))
        table["accuracy"] = model.workers_["accuracy"]
        flags = self.flags.groupby("worker")
        table["flags"] = flags["flag"].agg(lambda names: ", ".join(names.unique()))
        table["reasons"] = flags["reason"].agg(" ".join)
        return table.fillna({"flags": "", "reasons": ""})


def _describe(corpus: Corpus, model: Aggregator, right: Known) -> str:
    sizes = [len(unit.judgments) for unit in corpus if unit.judgments and unit.id not in right]
    if not sizes:
        return "Scored against the right answers."
    partly = f"the right answer in {len(right):,} of {len(corpus):,} texts, elsewhere against "
    partly = partly if right else ""
    sentence = f"Scored against {partly}the {model.name} consensus of the other workers."
    if np.median(sizes) <= 2:
        sentence += " With two workers a text, that shows agreement and not who is right."
    return sentence


def _label_scores(references: References, match: Match) -> pd.DataFrame:
    sides = [
        pd.DataFrame(
            {"worker": references.names(side.answer), "label": side.label, "x": side.credit}
        )
        .groupby(["worker", "label"])["x"]
        .agg(["sum", "size"])
        for side in references.credits(match)
    ]
    totals = pd.concat(sides, axis=1).fillna(0).sort_index()
    scores = pd.DataFrame(measures(totals.to_numpy(float)), totals.index, MEASURES)
    return scores.assign(spans=totals.iloc[:, 3].astype(int)).reset_index()


def _scores(references: References, match: Match) -> np.ndarray:
    """[worker, measure, (value, low, high)]"""
    rows = np.arange(len(references.worker))
    totals = np.hstack([side.totals(rows, len(rows)) for side in references.credits(match)])
    documents = references.corpus.document_numbers[references.position]
    scores = np.full((len(references.corpus.workers), len(MEASURES), 3), np.nan)
    for worker, own in pd.Series(rows).groupby(references.worker).indices.items():
        scores[worker] = cautious_intervals(totals[own], documents[own])
    return scores
