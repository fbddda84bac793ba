"""How one answer differs from another, difference by difference."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from crowdlab.core.consensus import Consensus
from crowdlab.core.errors import InputError
from crowdlab.metrics.table import Answers, SpanTable, ones_at

KINDS = ("missed", "spurious", "wrong label", "boundary", "split", "merged")
_AS_CHANGES = dict(
    zip(KINDS, ("removed", "added", "relabelled", "redrawn", "split", "merged"), strict=True)
)


def find_errors(given: Answers, reference: Answers) -> pd.DataFrame:
    """A row for each error: `answer`, `kind`, `start`, `end`, the right `label` and the `given`.

    Exact matches are set aside. Of the other spans, those that overlap form one error, whatever
    their order: `split` or `merged` where the two sides differ in number, else `wrong label` where
    they differ in label, else `boundary`. Where a side has several labels, the first is named.
    """
    ours, theirs = SpanTable(_unmatched(given, reference)), SpanTable(_unmatched(reference, given))
    size = len(ours) + len(theirs)
    our_rows, their_rows = ours.overlaps(theirs)
    count, error = connected_components(ones_at(our_rows, their_rows + len(ours), (size, size)))
    answer, start, end = np.zeros(count, int), np.full(count, 2**62), np.zeros(count, int)

    def summarise(table: SpanTable, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answer[own] = table.answer
        np.minimum.at(start, own, table.start)
        np.maximum.at(end, own, table.end)
        present, first = np.unique(own, return_index=True)
        label = np.full(count, None)
        label[present] = table.label[first]
        return np.bincount(own, minlength=count), label

    n_given, given_label = summarise(ours, error[: len(ours)])
    n_right, label = summarise(theirs, error[len(ours) :])
    rules = {
        "missed": n_given == 0,
        "spurious": n_right == 0,
        "split": n_given > n_right,
        "merged": n_given < n_right,
        "wrong label": given_label != label,
    }
    kind = np.select(list(rules.values()), list(rules), "boundary")
    columns = {"answer": answer, "kind": kind, "start": start, "end": end}
    errors = pd.DataFrame(columns | {"label": label, "given": given_label})
    return errors.sort_values(["answer", "start", "end", "kind"], ignore_index=True)


def changes(before: Consensus, after: Consensus) -> pd.DataFrame:
    """A row for each span that was added, removed, relabelled, redrawn, split or merged."""
    units = before.corpus.units
    if [unit.id for unit in units] != [unit.id for unit in after.corpus]:
        raise InputError("The two answers are for different texts. Predict both on one corpus.")
    errors = find_errors(after.spans, before.spans)
    places = list(zip(errors["answer"], errors["start"], errors["end"], strict=True))
    return pd.DataFrame(
        {
            "id": [units[position].id for position, _, _ in places],
            "position": errors["answer"],
            "change": errors["kind"].map(_AS_CHANGES),
            "start": errors["start"],
            "end": errors["end"],
            "span": [units[position].text[start:end] for position, start, end in places],
            "before": errors["label"],
            "after": errors["given"],
        }
    )


def _unmatched(ours: Answers, theirs: Answers) -> Answers:
    pairs = zip(ours, theirs, strict=True)
    return [sorted(set(own).difference(other)) if own != other else () for own, other in pairs]
