"""The sample's stored replies, so that the notebook needs no service. See data/README.md."""

import json
from dataclasses import replace
from pathlib import Path

import httpx2

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import GOLD, Judgment
from crowdlab.datasets.sample import load_sample
from crowdlab.storage.files import bundled


def stand_ins() -> tuple[Corpus, Corpus, Path, httpx2.MockTransport]:
    """The sample's bare texts, the same with their medications as gold, their schema, and a
    transport that gives each text's stored reply, whatever the guideline says."""
    sample = load_sample()
    lines = (bundled("data") / "sample-replies.jsonl").read_text("utf-8").splitlines()
    stored = {sample[line["id"]].text: line for line in map(json.loads, lines)}

    def answer(request: httpx2.Request) -> httpx2.Response:
        asked = json.loads(request.content)
        said = stored[asked["messages"][-1]["content"]][asked["model"]]
        message = {"content": said if isinstance(said, str) else json.dumps(said)}
        return httpx2.Response(200, json={"choices": [{"message": message}]})

    texts = Corpus((replace(unit, judgments=(), gold=None) for unit in sample), name="sample")
    drugs = (
        tuple(replace(span, attributes=None) for span in spans if span.label != "ATTRIBUTE")
        for spans in sample.gold.values()
    )
    checked = (replace(u, gold=Judgment(GOLD, own)) for u, own in zip(texts, drugs, strict=True))
    return (
        texts,
        Corpus(checked),
        bundled("data") / "sample-schema.toml",
        httpx2.MockTransport(answer),
    )
