"""Dawid-Skene and MACE against an independent implementation, on the same tokens."""

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation

import crowdlab
from crowdlab.core.tags import TagSet
from crowdlab.inference.packing import Votes

pytestmark = pytest.mark.filterwarnings("ignore:::crowdkit")


@pytest.fixture(scope="module")
def corpus():
    return crowdlab.read("sample")


@pytest.fixture(scope="module")
def table(corpus):
    """The votes, ordered so that crowd-kit's MACE, which numbers workers and labels by first
    appearance but sums them in sorted order, meets them sorted."""
    votes = Votes.of(corpus, TagSet(corpus.labels), {w: n for n, w in enumerate(corpus.workers)})
    columns = {
        "task": votes.token_rows(),
        "worker": votes.spread(votes.worker),
        "label": votes.tags,
    }
    table = pd.DataFrame(columns).sort_values(["worker", "label"], ignore_index=True)
    assert table["label"].drop_duplicates().is_monotonic_increasing
    return table.assign(number=table["task"], task=pd.factorize(table["task"])[0])


def theirs(model, table):
    probabilities = model.fit_predict_proba(table[["task", "worker", "label"]])
    tasks = table.drop_duplicates("number").sort_values("number")["task"]
    return probabilities.loc[tasks].sort_index(axis=1).to_numpy()


def test_dawid_skene(corpus, table):
    ours = crowdlab.DawidSkene(smoothing=1e-10, max_iter=10, tol=0).fit_predict(corpus).posteriors
    # They count their last E-step, which for us belongs to predict.
    expected = theirs(aggregation.DawidSkene(n_iter=11, tol=-np.inf), table)
    np.testing.assert_allclose(ours, expected, atol=2e-3)


def test_mace(corpus, table):
    model = crowdlab.MACE(guessing_prior=10, restarts=1, max_iter=60, tol=0)
    expected = theirs(aggregation.MACE(n_restarts=1, n_iter=60), table)
    np.testing.assert_allclose(model.fit_predict(corpus).posteriors, expected, atol=0.02)
