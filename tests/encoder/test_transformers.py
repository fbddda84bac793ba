"""The tagger `transformers`, with toy encoders whose tokenizers are of each common kind."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Event

import huggingface_hub
import pytest
import tokenizers
import torch
import transformers

import crowdlab
from crowdlab import Corpus, InputError, Judgment, Span, Tagger, TransformersTagger, Unit, evaluate
from crowdlab.cli import main
from crowdlab.core.tags import TagSet
from crowdlab.neural import fine_tuning
from crowdlab.neural.classifier import Classifier
from crowdlab.neural.data import StoppedError

STORED = Path(__file__).parents[1] / "stored" / "transformers-tagger-1.json"
QUICK = {"epochs": 1, "learning_rate": 0.03}
LONG = "Eva Lund takes folic acid daily . " * 60


@pytest.fixture(scope="module")
def bert(make_encoder):
    return make_encoder(num_hidden_layers=2)


@pytest.fixture(scope="module")
def roberta(make_encoder, crowd):
    """Its pieces are bytes and a few merges, and nothing marks those that continue a word."""
    learned = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True)
    special = ["<pad>", "<s>", "</s>", "<unk>", "<mask>"]
    learned.train_from_iterator([u.text for u in crowd], 340, 2, False, special)
    pieces = json.loads(learned.to_str())["model"]
    folder = make_encoder("Roberta", num_hidden_layers=2, vocab_size=340)
    merges = [tuple(pair) for pair in pieces["merges"]]
    transformers.RobertaTokenizer(vocab=pieces["vocab"], merges=merges).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=["bert", "roberta"])
def trained(request, crowd):
    model = TransformersTagger(model=request.getfixturevalue(request.param), **QUICK)
    return model.fit(crowd, consensus="gold")


@pytest.fixture
def saved(trained, tmp_path):
    trained.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(scope="module")
def fresh(make_crowd):
    return make_crowd(20, seed=1)


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(fine_tuning, "_FEWEST_STEPS", 4)


def test_it_tags_new_text_of_any_length(trained, fresh):
    assert evaluate(trained.predict(fresh)).f1 > 0.95
    assert trained.tag("") == trained.tag(" \n") == ()
    assert len(trained.predict(Corpus([]))) == 0
    text = "\ud83d \x00 東京🙂\n" + LONG
    spans = trained.tag(text)
    assert spans[-1].end > len(text) - 20
    assert all(span.covered(text) == span.covered(text).strip() != "" for span in spans)


def test_a_threshold_keeps_the_surer_spans(trained):
    low, high = sorted(span.confidence for span in trained.tag("Ben takes insulin daily ."))
    kept = trained.tag("Ben takes insulin daily .", threshold=(low + high) / 2)
    assert [span.confidence for span in kept] == [high]


def trimmed(text, spans):
    for start, end, label in spans:
        if words := re.search(r"(?s)\S(.*\S)?", text[start:end]):
            yield Span(start + words.start(), start + words.end(), label)


def test_the_cards_code_gives_crowdlabs_spans_without_crowdlab(trained, saved, fresh):
    texts = [*(unit.text for unit in fresh), LONG, "Then Ben, (Femi) stopped heparin."]
    code = re.search("```python\n(.*?)```", (saved / "README.md").read_text(), re.S)[1]
    code += f"""
import json, sys
assert "crowdlab" not in sys.modules
print(json.dumps([[(s["start"], s["end"], s["entity_group"]) for s in tag(t)] for t in {texts}]))
"""
    ran = subprocess.run([sys.executable, "-c", code], cwd=saved, capture_output=True, check=True)
    theirs = [tuple(trimmed(*pair)) for pair in zip(texts, json.loads(ran.stdout), strict=True)]
    assert theirs == [trained.tag(text) for text in texts]
    assert theirs == [Tagger.load(saved).tag(text) for text in texts]


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_the_tags_that_are_learned_come_back_from_the_pipeline_as_the_spans(kind, request):
    """A model that answers with its training tags shows what windows and pieces lose."""
    sentence = "Fabien,  (folic acid) Ben Femi.\n"
    marks = [(0, 6, "A"), (10, 20, "B-x"), (22, 25, "A"), (26, 30, "A")]
    shifts = range(0, 20 * len(sentence), len(sentence))
    spans = tuple(Span(at + a, at + b, label) for at in shifts for a, b, label in marks)
    text, tagset = sentence * 20, TagSet(["A", "B-x"])
    classifier, _ = Classifier.start(request.getfixturevalue(kind), tagset, "cpu")
    examples = list(classifier.examples([text], [spans], tagset))
    answers = {tuple(each["input_ids"]): each["labels"] for each in examples}

    def forward(input_ids, attention_mask, **_):
        tags = torch.zeros_like(input_ids)
        for row, ids, real in zip(tags, input_ids, attention_mask.bool(), strict=True):
            row[real] = torch.tensor(answers[tuple(ids[real].tolist())]).clamp(min=0)
        return {"logits": torch.eye(len(tagset))[tags]}

    classifier.model.forward = forward
    assert len(examples) > 3
    assert classifier.spans([text]) == [spans]


def test_the_command_learns_from_judgments_and_names_nobody(toy, crowd, tmp_path, few_steps):
    def renamed(unit):
        named = tuple(replace(j, worker=f"{j.worker}@secret.org") for j in unit.judgments)
        return replace(unit, judgments=named, gold=None)

    source, folder = tmp_path / "secret.jsonl", tmp_path / "model"
    crowdlab.write(Corpus(map(renamed, crowd[:20])), source)
    settings = [f"--set=model={toy}", "--set=epochs=1"]
    assert main(["train", str(source), "-o", str(folder), "--tagger=transformers", *settings]) == 0
    assert main(["tag", str(folder), str(source), "-o", str(tmp_path / "tagged.jsonl")]) == 0
    assert {file.name for file in folder.iterdir()} == {
        *("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"),
        *("README.md", "tagger.json"),
    }
    assert not any(b"secret" in file.read_bytes() for file in folder.iterdir())
    card = huggingface_hub.ModelCard.load(folder / "README.md")
    assert card.data.pipeline_tag == "token-classification"
    assert "20 texts" in card.text and str(Path(toy).parent) not in card.content
    assert not list(tmp_path.glob("*.checkpoint"))


def test_only_an_untouched_tagger_is_replaced(trained, saved):
    trained.save(saved)
    (saved / "README.md").write_text("My own card")
    with pytest.raises(InputError, match=r"changed since, such as README\.md"):
        trained.save(saved)
    assert Tagger.load(saved).tag("Ben takes insulin") == trained.tag("Ben takes insulin")
    with pytest.raises(InputError, match="not a saved tagger's"):
        trained.save(trained.model)
    assert (saved / "README.md").read_text() == "My own card"


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_file_that_is_cut_short_or_missing_is_an_error(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:200])
    with pytest.raises(InputError, match="is damaged"):
        Tagger.load(saved)
    (saved / name).unlink()
    with pytest.raises(InputError, match=name):
        Tagger.load(saved)


@pytest.mark.parametrize("interrupt", [False, True])
def test_a_run_that_ends_early_resumes_to_the_same_model(
    bert, crowd, tmp_path, few_steps, interrupt, monkeypatch
):
    monkeypatch.setattr(fine_tuning, "fast_dtype", lambda device: torch.bfloat16)  # as on a GPU

    def train(**options):
        model = TransformersTagger(model=bert, epochs=2)
        return model.fit(crowd, consensus="gold", **options)._classifier.model.state_dict()

    def halt(step):
        if step.epoch > 1:
            stop.set()
            if interrupt:
                raise KeyboardInterrupt

    stop, checkpoint, seen = Event(), tmp_path / "checkpoint", []
    with pytest.raises(KeyboardInterrupt) if interrupt else nullcontext():
        train(checkpoint=checkpoint, stop=stop, progress=halt)
    resumed = train(checkpoint=checkpoint, progress=seen.append)
    assert not any(0 < step.epoch < 1 for step in seen)
    torch.testing.assert_close(resumed, train(), rtol=0, atol=0)


def test_only_the_upper_layers_learn_and_the_best_epoch_is_kept(bert, crowd, fresh, few_steps):
    model = TransformersTagger(model=bert, epochs=3, learning_rate=0.03)
    model.fit(crowd, consensus="gold", validation=fresh)
    assert model.history_["validation_f1"].max() == evaluate(model.predict(fresh)).f1 > 0
    before = transformers.AutoModel.from_pretrained(bert).state_dict()
    after = model._classifier.model.base_model.state_dict()
    changed = {name[:15] for name in after if not after[name].cpu().equal(before[name])}
    assert changed == {"encoder.layer.1"}


def test_what_cannot_be_learned_is_refused(bert, crowd, few_steps):
    marked = Unit("u", "Ben takes insulin", (Judgment("ana", (Span(0, 3, "O"),)),))
    with pytest.raises(InputError, match="Rename that label"):
        TransformersTagger(model=bert).fit(Corpus([marked]))
    with pytest.raises(InputError, match="diverged"):
        TransformersTagger(model=bert, learning_rate=1e30).fit(crowd, consensus="gold")
    stop = Event()
    stop.set()
    with pytest.raises(StoppedError):
        TransformersTagger(model=bert).fit(crowd, stop=stop)


def test_the_stored_format_opens(bert, tmp_path):
    classifier, _ = Classifier.start(bert, TagSet(["DRUG", "PERSON"]), "cpu")
    classifier.model.classifier.bias.data[1] = 99  # everything begins a DRUG
    classifier.save(tmp_path)
    shutil.copy(STORED, tmp_path / "tagger.json")
    assert Tagger.load(tmp_path).tag("Ben takes") == (Span(0, 3, "DRUG"), Span(4, 9, "DRUG"))
