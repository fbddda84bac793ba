"""The E-step against enumeration, and the whole loop on extreme and simulated crowds."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdlab
from crowdlab import Corpus, Judgment, Span, Unit
from crowdlab.core.tags import TagSet
from crowdlab.datasets.simulate import SimulatedWorker, simulate
from crowdlab.inference import em, shards
from crowdlab.inference.packing import rows_of

TAGS = TagSet("AB")


@st.composite
def small_corpora(draw):
    units = []
    for number in range(draw(st.integers(1, 3))):
        words = draw(st.lists(st.sampled_from("abC1"), min_size=1, max_size=4))
        tokens = np.array([(2 * n, 2 * n + 1) for n in range(len(words))])
        tags = st.lists(st.integers(0, 4), min_size=len(words), max_size=len(words))
        workers = sorted(draw(st.sets(st.sampled_from("xyz"), min_size=1)))
        judgments = tuple(Judgment(w, tuple(TAGS.decode(draw(tags), tokens))) for w in workers)
        units.append(Unit(str(number), " ".join(words), judgments))
    return Corpus(units, labels="AB")


@pytest.mark.parametrize("method", ["hmm-crowd", "bsc-seq"])
@given(corpus=small_corpora())
def test_posteriors_equal_enumeration_of_the_fitted_model(method, corpus):
    model = crowdlab.aggregator(method, max_iter=2).fit(corpus)
    (layer,), (fit,) = model.layers_, model.fits_
    consensus, table = model.predict(corpus), fit.parameters
    features = rows_of(layer.parts.text.features(corpus).keys, layer.vocabulary)
    for position, unit in enumerate(corpus):
        rows, tokens = corpus.tokens.rows(position), corpus.tokens[position]
        scores = np.log(table.text[features[rows]]).sum(axis=1)
        for judgment in unit.judgments:
            tags = TAGS.encode(judgment.spans, tokens)
            context = [0, *tags[:-1]] if method == "bsc-seq" else 0
            scores += table.votes[layer.numbers[judgment.worker], context, tags]
        weights = {
            path: np.exp(scores[range(len(path)), path].sum())
            * np.prod([table.transitions[step] for step in pairwise((-1, *path))])
            for path in product(range(5), repeat=len(tokens))
        }
        expected = sum(weight * np.eye(5)[list(path)] for path, weight in weights.items())
        np.testing.assert_allclose(
            consensus.posteriors[rows], expected / sum(weights.values()), atol=1e-9
        )
        chosen = tuple(TAGS.encode(consensus.spans[position], tokens))
        assert weights[chosen] == pytest.approx(max(weights.values()), rel=1e-9, abs=0)


@pytest.mark.parametrize("method", ["hmm-crowd", "auto"])
def test_the_counts_for_one_label_equal_those_of_the_general_kernel(method):
    """A reading of ones changes nothing, but takes the general way."""

    def one_label(unit):
        kept = (replace(j, spans=j.spans[:1], links=()) for j in unit.judgments)
        named = (replace(j, spans=tuple(replace(s, label="A") for s in j.spans)) for j in kept)
        return replace(unit, judgments=tuple(named))

    blank = Unit("blank", " ", (Judgment("x"),))
    long = Unit("long", "a b " * 2000, (Judgment("x", (Span(0, 3000, "A"),)), Judgment("y")))
    corpus = Corpus([blank, long, *map(one_label, crowdlab.read("sample").without_gold())])
    model = crowdlab.aggregator(method).fit(corpus)
    model = getattr(model, "chain_", model)
    (shard,) = model.layers_[0].pack_all(shards.InMemory([corpus]), {})[1].parts
    general = replace(shard, reading=np.ones((len(shard.patterns), 3)))
    ours, theirs = (vars(em.expect(each, model.fits_[0].parameters)) for each in (shard, general))
    assert ours["pairs"].sum() == pytest.approx(len(shard.patterns))
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-9)


@pytest.mark.parametrize("method", ["majority", "hmm-crowd", "auto"])
@pytest.mark.parametrize("rules", [0, 1, 99])
@given(corpus=small_corpora())
def test_a_prediction_that_reuses_the_fits_shard_equals_a_fresh_one(method, rules, corpus):
    model = crowdlab.aggregator(method, abstaining=corpus.workers[:rules]).fit(corpus)
    reused, fresh = model.predict(corpus), model.predict(Corpus(corpus, labels="AB"))
    np.testing.assert_array_equal(reused.posteriors, fresh.posteriors)


@pytest.mark.parametrize("method", ["dawid-skene", "hmm-crowd"])
def test_em_recovers_simulated_accuracies(method):
    misses = [0.05, 0.15, 0.3, 0.45, 0.6]
    crowd = [SimulatedWorker(f"w{n}", miss=miss, spurious=0.002) for n, miss in enumerate(misses)]
    corpus = simulate(crowdlab.read("sample"), crowd, repeat=5).without_gold()
    workers = crowdlab.aggregator(method).fit(corpus).workers_
    np.testing.assert_allclose(workers["B-MED_NAME"], 1 - np.array(misses), atol=0.05)
    assert workers["accuracy"].is_monotonic_decreasing


@pytest.mark.parametrize("method", ["dawid-skene", "hmm-crowd", "auto"])
def test_a_unit_of_100_000_tokens_does_not_underflow(method):
    spans = tuple(Span(n, n + 4, "X") for n in range(0, 90 * 5556, 90))
    judgments = Judgment("a", spans), Judgment("b", spans), Judgment("c", spans[::2])
    corpus = Corpus([Unit("long", ("Name " + "word " * 17) * 5556, judgments)])
    consensus = crowdlab.aggregator(method).fit_predict(corpus)
    assert len(consensus.posteriors) > 100_000
    assert consensus.spans[0] == spans
    np.testing.assert_allclose(consensus.posteriors.sum(axis=1), 1)


@pytest.mark.parametrize("method", ["dawid-skene", "mace", "hmm-crowd", "bsc-seq", "auto"])
def test_500_workers_on_a_token_do_not_underflow(method):
    right, wrong = (Span(0, 8, "X"),), (Span(4, 12, "Y"),)
    judgments = tuple(Judgment(f"w{n}", right if n % 5 else wrong) for n in range(500))
    corpus = Corpus(Unit(str(n), "Ana Lind ran home", judgments) for n in range(3))
    consensus = crowdlab.aggregator(method).fit_predict(corpus)
    assert consensus.spans[0] == right
    np.testing.assert_allclose(consensus.posteriors.sum(axis=1), 1)


@pytest.mark.parametrize("method", ["dawid-skene", "auto"])
def test_results_are_identical_on_any_number_of_threads(method, monkeypatch):
    corpus = crowdlab.read("sample")
    whole = crowdlab.aggregator(method).fit_predict(corpus)
    monkeypatch.setattr(shards, "_SMALLEST_SHARD", 300)
    assert len(shards.InMemory.split(corpus).parts) == 8
    results = []
    for threads in "125":
        monkeypatch.setenv("CROWDLAB_THREADS", threads)
        results.append(crowdlab.aggregator(method).fit_predict(corpus).posteriors)
    assert all(np.array_equal(results[0], other) for other in results[1:])
    np.testing.assert_allclose(results[0], whole.posteriors, atol=1e-9)


def test_tol_0_runs_every_iteration_and_the_cap_is_not_convergence():
    corpus = crowdlab.read("sample")
    capped, free = (
        crowdlab.HMMCrowd(max_iter=30, tol=0).fit(corpus),
        crowdlab.HMMCrowd().fit(corpus),
    )
    assert (capped.n_iter_, capped.converged_) == (30, False)
    assert free.converged_
    assert free.n_iter_ < free.max_iter


def test_a_warm_start_reaches_much_the_same_answer_sooner():
    corpus = crowdlab.read("sample")
    rest = corpus.without_workers(["w11"])
    cold = crowdlab.HMMCrowd().fit(rest)
    warm = crowdlab.HMMCrowd().fit(rest, start=crowdlab.HMMCrowd().fit(corpus))
    assert warm.n_iter_ < cold.n_iter_
    answer = dict(zip(rest.positions, cold.predict(rest).spans, strict=True))
    assert crowdlab.evaluate(warm.predict(rest), answer).f1 > 0.99
