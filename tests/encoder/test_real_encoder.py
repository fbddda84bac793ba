"""The commands, with a small pretrained encoder and the sample."""

import json
import os
from dataclasses import replace

import pytest

import crowdlab
from crowdlab import Consensus, Corpus, InputError, Judgment, Span, evaluate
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


def read_spans(path):
    lines = map(json.loads, path.read_text("utf-8").splitlines())
    return [tuple(Span(s["start"], s["end"], s["label"]) for s in x["spans"]) for x in lines]


def f1(path, corpus):
    return evaluate(Consensus(corpus, read_spans(path))).f1


def test_the_consensus_recovers_spans_that_every_worker_missed(sample, tmp_path):
    def overlooked(unit):
        hidden = unit.gold.spans[:1]
        judgments = (
            Judgment(j.worker, tuple(s for s in j.spans if not any(map(s.overlaps, hidden))))
            for j in unit.judgments
        )
        return replace(unit, judgments=tuple(judgments))

    corpus = Corpus(overlooked(unit) if n % 3 == 0 else unit for n, unit in enumerate(sample))
    source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    crowdlab.write(corpus.without_gold(), source)
    settings = "--set", f"model={MODEL}", "--set", "weight=1", "--set", "rounds=2"
    run("aggregate", source, "-o", output, "--method", "encoder", *settings)
    auto = crowdlab.Auto().fit_predict(corpus)
    hidden = [(n, span) for n in range(0, len(corpus), 3) for span in corpus[n].gold.spans[:1]]
    ours = read_spans(output)
    assert not any(span in auto.spans[n] for n, span in hidden)
    assert sum(span in ours[n] for n, span in hidden) >= len(hidden) / 6
    assert f1(output, corpus) > 0.7  # so not by marking everything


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
