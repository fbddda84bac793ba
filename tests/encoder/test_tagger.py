import json
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pytest

from crowdlab import Corpus, InputError, Judgment, Span, Tagger, evaluate
from crowdlab.storage import models
from crowdlab.taggers.encoder import EncoderTagger

pytestmark = pytest.mark.usefixtures("short_passes")

STORED = Path(__file__).parents[1] / "stored" / "encoder-tagger-1.json"


@pytest.fixture(scope="module")
def trained(toy, crowd):
    return EncoderTagger(model=toy, epochs=2).fit(crowd.without_gold())


@pytest.fixture(scope="module")
def fresh(make_crowd):
    return make_crowd(40, seed=1)


def test_it_tags_new_text(trained, fresh):
    assert evaluate(trained.predict(fresh)).f1 > 0.95
    assert trained.tag("") == ()
    assert len(trained.predict(Corpus([]))) == 0


def test_a_text_longer_than_the_window_is_tagged_to_its_end(trained):
    spans = trained.tag("Eva Lund takes folic acid daily . " * 100)
    assert [span.label for span in spans] == ["PERSON", "DRUG"] * 100


def test_a_lower_threshold_finds_more(trained, fresh):
    counts = [sum(map(len, trained.predict(fresh, threshold=t).spans)) for t in (0.01, 0.5, 1)]
    assert counts[0] > counts[1] > counts[2]


def test_overlapping_labels_are_both_learned(toy, crowd):
    def with_claim(unit):
        return replace(
            unit, gold=Judgment("gold", (Span(0, len(unit.text), "X"), *unit.gold.spans))
        )

    corpus = Corpus(map(with_claim, crowd))
    model = EncoderTagger(model=toy, epochs=3).fit(corpus, consensus="gold")
    assert evaluate(model.predict(corpus)).f1 > 0.95


def test_phrases_are_learned_and_decoded_alike_after_loading(toy, crowd, tmp_path):
    def as_phrase(unit):
        return replace(unit, judgments=(), gold=Judgment("gold", (Span(0, len(unit.text), "X"),)))

    corpus = Corpus(map(as_phrase, crowd))
    model = EncoderTagger(model=toy, epochs=2).fit(corpus, consensus="gold")
    model.save(tmp_path / "model")
    found = model.predict(corpus)
    assert evaluate(found, match="relaxed").f1 > 0.95
    assert Tagger.load(tmp_path / "model").predict(corpus).spans == found.spans
    assert model.tag("") == ()
    assert len(model.predict(Corpus([]))) == 0


def test_fine_tuning_resumes_from_a_checkpoint_and_is_saved(toy, crowd, fresh, tmp_path):
    def train(**options):
        model = EncoderTagger(model=toy, epochs=1, fine_tune=True)
        return model.fit(crowd, consensus="gold", **options)

    stop, checkpoint = Event(), tmp_path / "checkpoint"
    halted = train(checkpoint=checkpoint, stop=stop, progress=lambda s: s.epoch < 2 or stop.set())
    assert halted.stopped_
    assert len(halted.history_) == 2
    resumed, whole = train(checkpoint=checkpoint), train()
    assert np.array_equal(resumed.predict(fresh).posteriors, whole.predict(fresh).posteriors)

    whole.save(tmp_path / "model")
    assert Tagger.load(tmp_path / "model").predict(fresh).spans == whole.predict(fresh).spans
    with models.read_tagger(tmp_path / "model") as (_, arrays):
        before = halted._reader.arrays()
        tuned = [name for name in arrays if name.startswith("top.") and "weight" in name]
        assert tuned
        assert all((arrays[name] != before[name]).any() for name in tuned)


def test_validation_gold_is_scored_each_epoch(toy, crowd, fresh):
    model = EncoderTagger(model=toy, epochs=2).fit(crowd, consensus="auto", validation=fresh)
    assert model.history_["validation_f1"].max() == pytest.approx(evaluate(model.predict(fresh)).f1)


def test_stopping_before_the_first_epoch_leaves_a_model_that_marks_nothing(toy, crowd):
    stop = Event()
    stop.set()
    model = EncoderTagger(model=toy).fit(crowd, stop=stop)
    assert model.stopped_
    assert model.tag("Ben takes insulin") == ()


def test_the_stored_format_opens_but_only_with_its_own_encoder(toy, make_encoder, tmp_path):
    description, shapes = json.loads(STORED.read_text()).values()
    arrays = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    arrays["spread"] += 1
    arrays["heads.0.score.bias"][1] = 9  # everything begins a DRUG

    def load(encoder):
        description["settings"]["model"] = encoder
        models.write_tagger(tmp_path / "model", description, arrays)
        return Tagger.load(tmp_path / "model")

    assert load(toy).tag("Ben takes") == (Span(0, 3, "DRUG"), Span(4, 9, "DRUG"))
    with pytest.raises(InputError, match="no longer has the weights"):
        load(make_encoder(phase=1))


def test_an_encoder_given_by_a_relative_path_is_found_again(toy, crowd, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(toy).parent)
    model = EncoderTagger(model=Path(toy).name, epochs=1).fit(crowd, consensus="gold")
    model.save(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    assert Tagger.load("model").tag("Ben takes insulin") == model.tag("Ben takes insulin") != ()
