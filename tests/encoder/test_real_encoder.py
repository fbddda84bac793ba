"""The commands, with a small pretrained encoder and the sample."""

import json
import os

import pytest

import crowdlab
from crowdlab import Consensus, InputError, Span, evaluate
from crowdlab.cli import main
from crowdlab.neural.backbone import Backbone

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def sample():
    try:
        Backbone(MODEL)
    except InputError as error:
        (pytest.fail if os.environ.get("CROWDLAB_REQUIRE_DATA") else pytest.skip)(str(error))
    return crowdlab.read("sample")


def run(*words):
    assert main([str(word) for word in words]) == 0


def f1(path, corpus):
    lines = map(json.loads, path.read_text("utf-8").splitlines())
    spans = [tuple(Span(s["start"], s["end"], s["label"]) for s in x["spans"]) for x in lines]
    return evaluate(Consensus(corpus, spans)).f1


def test_the_consensus_is_at_least_as_good_as_autos(sample, tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    crowdlab.write(sample.without_gold(), source)
    run("aggregate", source, "-o", output, "--method", "encoder", "--set", f"model={MODEL}")
    assert f1(output, sample) >= evaluate(crowdlab.Auto().fit_predict(sample)).f1 - 0.01


def test_the_tagger_beats_a_crf_on_documents_it_never_saw(sample, tmp_path):
    training, unseen = sample[:120].without_gold(), sample[120:]
    source, texts, model, output = (
        tmp_path / name for name in ("a.jsonl", "b.jsonl", "m", "o.jsonl")
    )
    crowdlab.write(training, source)
    crowdlab.write(unseen.without_gold(), texts)
    settings = "--set", f"model={MODEL}", "--set", "epochs=2"
    run("train", source, "-o", model, "--tagger", "encoder", *settings)
    run("tag", model, texts, "-o", output)
    baseline = crowdlab.tagger("crf").fit(training, consensus="auto").predict(unseen)
    assert f1(output, unseen) > evaluate(baseline).f1 + 0.05
