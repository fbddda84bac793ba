"""A toy encoder with arbitrary weights, and a crowd whose mistakes its word identities can mend."""

import random

import pytest
import torch
import transformers

from crowdlab import Corpus, Judgment, Span, Unit
from crowdlab.neural import reader

NAMES = ["Ana Silva", "Ben", "Chloe Roy", "Dmitri", "Eva Lund", "Femi"]
DRUGS = ["aspirin", "folic acid", "heparin", "insulin"]
FRAMES = ["{} takes {} daily .", "Then {} stopped {} .", "We gave {} some {} today ."]
WORDS = sorted({word for text in (*NAMES, *DRUGS, *FRAMES) for word in text.split()} - {"{}"})
LETTERS = [prefix + letter for prefix in ("", "##") for letter in "ABCDEFHINPRSabcdefghinprs"]


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROWDLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def short_passes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_FEWEST_PIECES", 3000)
        patch.setattr(reader, "_BATCH_PIECES", 128)
        yield


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    def make(kind="Bert", phase=0, **changes):
        folder = tmp_path_factory.mktemp("encoder")
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *LETTERS]
        vocabulary = {piece: number for number, piece in enumerate(pieces)}
        transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
        sizes = {"hidden_size": 24, "num_attention_heads": 2, "intermediate_size": 24}
        sizes |= {"num_hidden_layers": 6, "max_position_embeddings": 66, "pad_token_id": 0}
        sizes |= {"vocab_size": len(pieces)}
        config = getattr(transformers, f"{kind}Config")(**sizes | changes)
        model = transformers.AutoModel.from_config(config)
        # A formula, not a seed: the stored tagger needs the same weights from every torch.
        for name, weights in model.named_parameters():
            if weights.dim() == 2:
                values = (torch.arange(weights.numel()) + phase) ** 2 % 1021 / 512 - 1
                weights.data = values.view_as(weights) / (1 if "word_emb" in name else 16)
        model.save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def toy(make_encoder):
    return make_encoder()


@pytest.fixture(scope="session")
def make_crowd():
    def make(size=200, seed=0):
        """Everyone overlooks the drug in one unit of five, and each worker a few more."""
        rng, units = random.Random(seed), []
        for number in range(size):
            before, between, after = rng.choice(FRAMES).split("{}")
            head = before + rng.choice(NAMES)
            text = head + between + rng.choice(DRUGS) + after
            drug = Span(len(head + between), len(text) - len(after), "DRUG")
            spans = Span(len(before), len(head), "PERSON"), drug
            seen = spans[:1] if number % 5 == 0 else spans
            judgments = tuple(
                Judgment(worker, tuple(span for span in seen if rng.random() < 0.8))
                for worker in ("ana", "ben", "cy")
            )
            gold, doc = Judgment("gold", spans), f"d{number // 4}"
            units.append(Unit(f"u{number}", text, judgments, gold, doc))
        return Corpus(units, name="toy")

    return make


@pytest.fixture(scope="session")
def crowd(make_crowd):
    return make_crowd()
