from dataclasses import replace

import numpy as np
import pytest

import crowdlab
from crowdlab import Aggregator, Corpus, InputError, Judgment, Span, Unit, evaluate
from crowdlab.aggregate.encoder import Encoder
from crowdlab.aggregate.encoder_blend import Blend
from crowdlab.cli import main
from crowdlab.neural.reader import Reader
from crowdlab.neural.windows import Targets
from crowdlab.review import Review

pytestmark = pytest.mark.usefixtures("short_passes")


@pytest.fixture(scope="module")
def fitted(toy, crowd):
    return Encoder(model=toy, weight=1, rounds=3).fit(crowd.without_gold())


def unmarked(consensus):
    return [
        (position, span)
        for position, (unit, answer) in enumerate(consensus)
        for span in answer.spans
        if not any(span.overlaps(each) for judgment in unit.judgments for each in judgment.spans)
    ]


def test_it_recovers_what_every_worker_missed_and_sends_that_to_review(fitted, crowd):
    consensus = fitted.predict(crowd)
    assert evaluate(consensus).f1 > 0.97
    recovered = unmarked(consensus)
    assert len(recovered) > 30
    assert {position for position, _ in recovered} <= set(Review(crowd, fitted).queue["position"])
    evidence = fitted.explain(crowd, *recovered[0]).set_index("source")["evidence"]
    assert evidence["text"] > 0 > evidence.drop("text").max()
    assert "caveat" not in evidence.attrs


def test_a_weight_of_zero_is_auto(toy, crowd):
    model = Encoder(model=toy, weight=0)
    ours, auto = model.fit_predict(crowd), crowdlab.Auto().fit_predict(crowd)
    assert ours.spans == auto.spans
    assert np.allclose(ours.posteriors, auto.posteriors)


def test_the_texts_evidence_is_for_the_right_span_and_against_wrong_ones(fitted, crowd):
    def from_text(span):
        return fitted.explain(crowd, 0, span).set_index("source")["evidence"]["text"]

    name, drug = crowd[0].gold.spans
    last = len(crowd[0].text)
    assert min(from_text(name), from_text(drug)) > 1
    assert from_text(replace(drug, label="PERSON")) < from_text(drug) - 1
    assert from_text(Span(last - 1, last, "DRUG")) < -1


@pytest.mark.parametrize("kept", [1, 0.5])
def test_a_round_leans_towards_spans_only_by_what_has_been_lost(crowd, kept):
    auto = crowdlab.Auto(vote_share=0).fit(crowd)
    blend = Blend(auto.chain_.layers_[0], auto.chain_.fits_[0], crowd)
    (tags,) = Targets.of(crowd, auto.predict(crowd).spans, [blend.layer.tagset]).tags
    read = tags * (np.arange(len(tags)) < crowd.tokens.bounds[int(kept * len(crowd))])
    for learned in (tags, read):
        blend.update(50 * np.eye(5)[read], np.zeros((5, 5)), learned, 1, 0.3, None)
    stay_outside, begin, *_ = blend.fit.parameters.transitions[0]
    lost = 1 - np.count_nonzero(read) / np.count_nonzero(tags)
    assert np.log(begin / stay_outside) == pytest.approx(lost)
    assert lost == pytest.approx(1 - kept, abs=0.05)


def test_text_that_says_nothing_of_the_spans_earns_no_weight(toy, crowd):
    rng = np.random.default_rng(0)

    def anywhere(unit, tokens):
        spans = (Span(*rng.choice(tokens).tolist(), "X"),)
        return replace(unit, judgments=tuple(Judgment(worker, spans) for worker in "abc"))

    arbitrary = Corpus(anywhere(unit, crowd.tokens[n]) for n, unit in enumerate(crowd))
    assert Encoder(model=toy).fit(arbitrary).weights_ == [0]
    assert Encoder(model=toy).fit(crowd).weights_[0] > 0.1


def test_no_window_is_read_by_a_reader_that_learned_it(toy, crowd, monkeypatch):
    seen = {True: set(), False: set()}
    forward = Reader.forward

    def watched(self, windows):
        seen[self.training].update((id(self), window.pieces.tobytes()) for window in windows)
        return forward(self, windows)

    monkeypatch.setattr(Reader, "forward", watched)
    Encoder(model=toy, rounds=1).fit_predict(crowd)
    assert len(seen[True]) == len(seen[False]) > 40
    assert seen[True].isdisjoint(seen[False])


def test_the_seed_and_not_the_gold_decides_the_result(fitted, toy, crowd):
    again = Encoder(model=toy, weight=1, rounds=3).fit(crowd)
    assert np.array_equal(again.predict(crowd).posteriors, fitted.predict(crowd).posteriors)
    other = Encoder(model=toy, weight=1, rounds=3, seed=1).fit(crowd)
    assert not np.array_equal(other.predict(crowd).posteriors, fitted.predict(crowd).posteriors)


def test_a_fine_tuned_model_is_saved_whole(toy, crowd, make_crowd, tmp_path):
    model = Encoder(model=toy, weight=1, rounds=1, fine_tune=True).fit(crowd)
    model.save(tmp_path / "model")
    batch = make_crowd(20, seed=1)
    loaded = Aggregator.load(tmp_path / "model").predict(batch)
    assert model.n_iter_ == 3
    assert np.allclose(loaded.posteriors, model.predict(batch).posteriors, atol=0.02)
    assert evaluate(loaded).f1 > 0.95


def test_known_answers_hold_even_with_a_new_label(toy, crowd):
    def renamed(unit):
        return [replace(span, label=span.label.replace("DRUG", "CURE")) for span in unit.gold.spans]

    known = {unit.id: renamed(unit) for unit in crowd[:40]}
    consensus = Encoder(model=toy, weight=1, rounds=1).fit_predict(crowd, known=known)
    assert [set(spans) for spans in consensus.spans[:40]] == [set(each) for each in known.values()]


def test_labels_that_overlap_are_read_in_layers(toy, crowd):
    def with_claim(unit):
        whole = Span(0, len(unit.text), "CLAIM")
        judgments = tuple(replace(each, spans=(whole, *each.spans)) for each in unit.judgments)
        return replace(unit, judgments=judgments, gold=Judgment("gold", (whole, *unit.gold.spans)))

    model = Encoder(model=toy, weight=1, rounds=2)
    assert evaluate(model.fit_predict(Corpus(map(with_claim, crowd)))).f1 > 0.95
    assert len(model.weights_) == 2


@pytest.mark.parametrize("spans", [(), (Span(0, 3, "PERSON"),)])
def test_a_corpus_too_small_to_learn_from_gets_the_crowds_answer(toy, spans):
    judged = Unit("a", "Ben takes", (Judgment("ana", spans), Judgment("ben", spans)))
    corpus = Corpus([judged, Unit("empty", "", (Judgment("ana"),)), Unit("unjudged", "Ben")])
    assert Encoder(model=toy).fit_predict(corpus).spans == [spans, (), ()]


def test_an_interrupted_fit_is_not_a_model(toy, crowd):
    def interrupt(done, total):
        raise KeyboardInterrupt

    model = Encoder(model=toy)
    with pytest.raises(KeyboardInterrupt):
        model.fit(crowd, progress=interrupt)
    with pytest.raises(InputError, match="not fitted"):
        model.predict(crowd)


@pytest.mark.parametrize("setting", ["weight=2", "weight=much", "rounds=0", "device=abacus"])
def test_a_bad_setting_is_named_and_leaves_no_output(toy, setting, tmp_path, capsys):
    options = ["--method", "encoder", "--set", f"model={toy}", "--set", setting]
    assert main(["aggregate", "sample", "-o", str(tmp_path / "out.jsonl"), *options]) == 2
    assert setting.partition("=")[0] in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("weight", [0.5, 0.99])
def test_no_weight_floods_the_answer_with_faint_spans(toy, weight):
    sample = crowdlab.read("sample")
    spans = Encoder(model=toy, weight=weight, rounds=2).fit_predict(sample).spans
    assert 0.5 < sum(map(len, spans)) / sum(map(len, sample.gold.values())) < 1.1


def test_a_correction_carries_over_through_the_states(fitted, crowd, tmp_path):
    """The vectors get weights, which a saved model keeps, and a new batch gets the same ones."""
    taught = fitted.learn(crowd, crowd[:60].gold)
    own = len(crowdlab.Auto().fit(crowd, known=crowd[:60].gold).lessons_.corrections[0].numbers)
    assert np.abs(taught.lessons_.corrections[0].numbers[own:]).max() > 0.01
    taught.save(tmp_path / "model")
    batch = crowd.document_of(len(crowd) - 1)
    whole = taught.candidates(crowd).query("id in @batch.positions")["confidence"]
    loaded = Aggregator.load(tmp_path / "model").candidates(batch)["confidence"]
    assert np.allclose(loaded, whole, atol=0.02)
