"""The true answer to a closed question: Dawid and Skene (1979), made sparse and steadied.

    p(t | answers) ∝ prior(t) × Π p(worker gives g | t)
    p(w gives g | t) = (n[w, t, g] + 5 × base) / (n[w, t] + 5)
    base = w's accuracy if g is t, and else the rest, shared as often as each value is given

Workers err together, so an item's answers count as five independent ones at most.

Only values that somebody gave an item, and the two commonest of all, are weighed for it. So the
cost grows with the answers, and not with the square of the values.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from crowdlab.core.questions import Ballots, choice
from crowdlab.core.text import distinct, offsets, ragged

_IMAGINED = 5.0  # answers that draw a worker's table to their accuracy, and that to the crowd's
_PRIOR_POWER = 0.5  # the commonest value is often just the tool's default, and earns less credit
_ALWAYS_WEIGHED = 2
_FEWEST_SHARED = 20  # items with several answers, below which the workers cannot be told apart
_ITERATIONS, _TOLERANCE = 20, 1e-4


@dataclass(frozen=True, eq=False)
class WorkerTables:
    """`counts[k]` is how often worker `cells[0, k]` met the truth `cells[1, k]` with the answer
    `cells[2, k]`. `prior` is in proportion to each value's chance. An item's answers count as at
    most `crowd`."""

    workers: Sequence[str]
    values: Sequence[Any]
    cells: np.ndarray
    counts: np.ndarray
    prior: np.ndarray
    crowd: float = 5

    def log_likelihoods(self) -> np.ndarray:
        """For each cell, the log of the chance of its answer."""
        (worker, true, given), counts, size = self.cells, self.counts, len(self.values)
        right = counts * (true == given)
        typical = (right.sum() + 2) / (counts.sum() + 3)
        accuracy = (_totals(worker, right) + _IMAGINED * typical) / (
            _totals(worker, counts) + _IMAGINED
        )
        often = np.bincount(given, counts, size) + 1
        wrong = (1 - accuracy) * often[given] / np.maximum(often.sum() - often[true], 1)
        base = np.where(true == given, accuracy, wrong)
        row = np.unique(worker * size + true, return_inverse=True)[1]
        return np.log((counts + _IMAGINED * base) / (_totals(row, counts) + _IMAGINED))


def fit(ballots: Ballots) -> WorkerTables | None:
    """None where the data support no more than a vote.

    Nearly every flag is down, so there the prior counts in full, and it takes a third worker to
    tell a miss from a false alarm.
    """
    enough, power = (3, 1.0) if ballots.is_flag else (2, _PRIOR_POWER)
    if np.sum(np.bincount(ballots.raised().item) >= enough) < _FEWEST_SHARED:
        return None
    nothing = WorkerTables((), (), np.empty((3, 0), np.int64), np.empty(0), np.empty(0))
    options = _Options(ballots, nothing)
    tables, chances, weights = options.tables, options.votes, ballots.weights[options.item]
    for _ in range(_ITERATIONS):
        weighted = chances * weights
        prior = (np.bincount(options.value, weighted) + 1) ** power
        tables = replace(tables, counts=options.answers.T @ weighted, prior=prior)
        before, chances = chances, options.posteriors(tables)
        if np.abs(chances - before).mean() < _TOLERANCE:
            break
    return tables


def settle(ballots: Ballots, tables: WorkerTables | None) -> tuple[list[Any], list[float]]:
    """Each item's likeliest value among those that it was given, and that value's confidence.

    Without `tables` the confidence is the share of the votes. A tie goes to a raised flag, and else
    to the value that sorts first.
    """
    if tables is None:
        size = len(ballots.values)
        keys, votes = np.unique(ballots.item * size + ballots.value, return_counts=True)
        item, value = np.divmod(keys, size)
        values, chances = ballots.values, votes / np.bincount(ballots.item)[item]
    else:
        options = _Options(ballots, tables)
        given, values = options.votes > 0, options.tables.values
        item, value = options.item[given], options.value[given]
        chances = options.posteriors(options.tables)[given].round(9)
    rank = np.argsort(np.argsort([str(each) * (each is not True) for each in values]))
    starts = offsets(np.bincount(item))[:-1]
    merit = np.where(chances == np.maximum.reduceat(chances, starts)[item], rank[value], len(rank))
    best = merit == np.minimum.reduceat(merit, starts)[item]
    chosen, confidences = [values[each] for each in value[best].tolist()], chances[best].tolist()
    for at, (backed, share) in _by_option(ballots).items():
        chosen[at], confidences[at] = backed, share
    return chosen, confidences


def _by_option(ballots: Ballots) -> dict[int, tuple[Any, float]]:
    """Where a worker chose several values, each has a vote of its own: those that most workers
    chose, if any, and the share of the closest vote."""
    sets = [each if isinstance(each, tuple) else (each,) for each in ballots.values]
    is_several = np.array([len(each) > 1 for each in sets])[ballots.value]
    bounds, found = offsets(np.bincount(ballots.item)), {}
    for item in distinct(ballots.item[is_several]).tolist():
        given = ballots.value[bounds[item] : bounds[item + 1]]
        votes = Counter(option for value in given for option in sets[value])
        shares = {option: count / len(given) for option, count in votes.items()}
        if backed := [option for option, share in shares.items() if share > 0.5]:
            found[item] = choice(backed), min(max(s, 1 - s) for s in shares.values())
    return found


class _Options:
    """A row for each `value` that is weighed for an `item`. `answers[row, cell]` counts the answers
    that fall in that cell of `tables` if the row is the truth.

    `tables` are the `earlier` ones, with room for this batch's workers, values and cells.
    """

    def __init__(self, ballots: Ballots, earlier: WorkerTables) -> None:
        import pandas as pd

        workers, worker = _renumbered(earlier.workers, ballots.workers, ballots.worker)
        values, given = _renumbered(earlier.values, ballots.values, ballots.value)
        size, per_item = len(values), np.bincount(ballots.item)
        common = np.add.outer(np.arange(len(per_item)) * size, np.arange(size)[:_ALWAYS_WEIGHED])
        keys = distinct(np.append(common, ballots.item * size + given))
        self.item, self.value = np.divmod(keys, size)
        self._starts = offsets(np.bincount(self.item))[:-1]

        lengths, shape = per_item[self.item], (len(workers), size, size)
        answer = ragged(offsets(per_item)[self.item], lengths)
        met = np.ravel_multi_index(
            (worker[answer], self.value.repeat(lengths), given[answer]), shape
        )
        known = np.ravel_multi_index(tuple(earlier.cells), shape)
        cell, keys = pd.factorize(np.append(known, met), sort=True)
        entries = np.ones(len(met)), cell[len(known) :], offsets(lengths)
        self.answers = sparse.csr_array(entries, (len(lengths), len(keys)))
        cells = np.array(np.unravel_index(keys, shape))
        self.votes = self.answers @ (cells[1] == cells[2]) / lengths
        counts = np.bincount(cell[: len(known)], earlier.counts, len(keys))
        prior = np.append(earlier.prior, np.ones(size - len(earlier.prior)))
        self.tables = WorkerTables(workers, values, cells, counts, prior, earlier.crowd)
        self._tempering = np.minimum(1, earlier.crowd / lengths)

    def posteriors(self, tables: WorkerTables) -> np.ndarray:
        scores = self.answers @ tables.log_likelihoods() * self._tempering
        scores += np.log(tables.prior)[self.value]
        odds = np.exp(scores - np.maximum.reduceat(scores, self._starts)[self.item])
        return odds / _totals(self.item, odds)


def _renumbered(
    earlier: Sequence[Any], names: Sequence[Any], numbers: np.ndarray
) -> tuple[list[Any], np.ndarray]:
    """The earlier names and then the new ones, and `numbers` as places in that list."""
    places = {name: place for place, name in enumerate(dict.fromkeys([*earlier, *names]))}
    return [*places], np.array([places[name] for name in names])[numbers]


def _totals(group: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For each row, the sum over its group."""
    return np.bincount(group, amounts)[group]
