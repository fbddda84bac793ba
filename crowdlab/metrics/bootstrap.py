"""How far scores would move on another sample of the same kind of text."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdlab.core.errors import InputError
from crowdlab.metrics.scores import MEASURES, Scores, measures, resampling_groups

RESAMPLES = 1000
_CELLS_AT_ONCE, _DRAWS_AT_ONCE = 2_000_000, 50


class Difference(NamedTuple):
    """One F1 minus another, with its 95% interval and a two-sided p-value."""

    f1: float
    low: float
    high: float
    p_value: float


def intervals(scores: Scores, *, resamples: int = RESAMPLES, seed: int = 0) -> pd.DataFrame:
    """A row for each measure: its `value`, and the `low` and `high` of a 95% interval.

    Documents are resampled whole, because errors within one go together.
    """
    low, high = bounds(measures(resample(scores.by_document, resamples, seed)))
    return pd.DataFrame({"value": pd.Series(scores.to_dict()), "low": low, "high": high})


def cautious_intervals(totals: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """[measure, (value, low, high)] from rows of the totals that `measures` takes.

    A bootstrap of few documents, or of flawless ones, is far too narrow, so an interval is never
    narrower than Wilson's for that many spans.
    """
    groups = resampling_groups(documents)
    by_group = np.stack([np.bincount(groups, column) for column in totals.T], axis=1)
    _, given, _, right = whole = by_group.sum(axis=0)
    value, trials = measures(whole), np.array([given, right, (given + right) / 2])
    low, high = bounds(measures(resample(by_group, RESAMPLES, seed=0)))
    least, most = wilson(value * trials, trials)
    return np.stack([value, np.fmin(low, least), np.fmax(high, most)], axis=1).clip(0, 1)


def paired_bootstrap(
    first: Scores, second: Scores, *, resamples: int = RESAMPLES, seed: int = 0
) -> Difference:
    """Whether `first` beats `second`: both are scored on the same resampled documents."""
    if first.units != second.units or first.match != second.match:
        raise InputError("The two scores must come from the same texts and the same match.")
    totals = np.stack([first.by_document, second.by_document], axis=1)
    f1 = measures(resample(totals, resamples, seed))[..., 2]
    gaps = f1[:, 0] - f1[:, 1]
    low, high = bounds(gaps)
    gaps = gaps[~np.isnan(gaps)]
    tail = min((gaps <= 0).sum(), (gaps >= 0).sum())
    p_value = min(1.0, 2 * (tail + 1) / (len(gaps) + 1)) if len(gaps) else np.nan
    return Difference(first.f1 - second.f1, float(low), float(high), float(p_value))


def span_bootstrap(scores: Scores, *, resamples: int = 100, seed: int = 0) -> pd.DataFrame:
    """The `mean` and `std` of each measure as Nguyen et al. (2017) report them.

    The predicted and the gold spans are resampled apart, so this cannot compare two methods.
    """
    random = np.random.default_rng(seed)
    columns = []
    for credit in (scores.predicted.credit, scores.gold.credit):
        sums = [random.choice(credit, len(credit)).sum() for _ in range(resamples)]
        columns += [sums, [len(credit)] * resamples]
    draws = measures(np.array(columns, float).T)
    return pd.DataFrame({"mean": draws.mean(axis=0), "std": draws.std(axis=0)}, index=MEASURES)


def resample(rows: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """The sums of `resamples` draws of the rows with replacement; NaN if there is only one row."""
    if len(rows) < 2:
        return np.full((resamples, *rows.shape[1:]), np.nan)
    random = np.random.default_rng(seed)
    batch = max(1, _CELLS_AT_ONCE // rows.size)
    sizes = np.diff([*range(0, resamples, batch), resamples])
    sums = []
    for size in sizes:
        drawn = random.integers(len(rows), size=(size, len(rows)))
        drawn += np.arange(size)[:, None] * len(rows)
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        sums.append(np.tensordot(counts.astype(float), rows, 1))
    return np.concatenate(sums)


def reweightings(groups: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """[draw, group]: how often each group comes up in a resample, for a few draws at a time."""
    random = np.random.default_rng(seed)
    for size in np.diff([*range(0, resamples, _DRAWS_AT_ONCE), resamples]):
        yield random.multinomial(groups, np.full(groups, 1 / groups), size)


def bounds(draws: np.ndarray) -> np.ndarray:
    """The 95% percentile interval along the first axis, leaving out undefined draws."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanquantile(draws, [0.025, 0.975], axis=0)


def wilson(successes: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% Wilson interval of a share: 0 to 1 where there were no trials."""
    z = 1.96
    spread = z * np.sqrt(successes * (trials - successes) / np.maximum(trials, 1) + z**2 / 4)
    middle = successes + z**2 / 2
    return (middle - spread) / (trials + z**2), (middle + spread) / (trials + z**2)
