"""Windows, the encoder's states and their cache, and the parts of a reader."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from crowdlab import Corpus, Encoder, EncoderTagger, InputError, Unit
from crowdlab.aggregate.encoder_blend import Mentions
from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import Lattice, likely_tags
from crowdlab.neural.backbone import Backbone
from crowdlab.neural.reader import Head, Top
from crowdlab.neural.windows import UNANSWERED, Targets, Window, cut_windows


@pytest.fixture(scope="module")
def backbone(toy):
    return Backbone(toy)


def corpus_of(*texts, doc="d"):
    return Corpus(Unit(f"u{number}", text, doc=doc) for number, text in enumerate(texts))


def spelled(backbone, corpus, context=True):
    windows = backbone.windows(corpus, context)
    return [" ".join(backbone.tokenizer.convert_ids_to_tokens(each.pieces)) for each in windows]


WORDS = st.sampled_from(["Ben", "takes", "abba", "abcdefghinprs" * 3, "中", "\ud800", "\u200b"])


@given(st.lists(st.tuples(st.lists(WORDS, max_size=90), st.sampled_from("ab")), max_size=4))
def test_windows_fit_and_answer_for_each_token_once(backbone, units):
    corpus = Corpus(Unit(str(n), " ".join(words), doc=doc) for n, (words, doc) in enumerate(units))
    words = [word for position in range(len(corpus)) for word in corpus.words(position)]
    tokenizer = backbone.tokenizer
    windows = cut_windows(corpus, tokenizer, 40)
    assert sorted(row for each in windows for row in each.rows) == list(range(len(words)))
    for window in windows:
        assert len(window.pieces) <= 40
        for row, piece in zip(window.rows, window.pieces[window.starts], strict=True):
            expected = tokenizer.tokenize(words[row])[0] if words[row].isascii() else "[UNK]"
            assert tokenizer.convert_ids_to_tokens(int(piece)) == expected


def test_context_joins_the_units_of_a_document(backbone):
    corpus = corpus_of("Ben takes", "insulin")
    assert spelled(backbone, corpus) == ["[CLS] Ben takes insulin [SEP]"]
    assert spelled(backbone, corpus, False) == ["[CLS] Ben takes [SEP]", "[CLS] insulin [SEP]"]


def test_a_heading_is_read_in_its_usual_case_but_an_acronym_is_not(backbone):
    corpus = corpus_of("BEN TAKES", "Femi takes BEN")
    assert spelled(backbone, corpus) == ["[CLS] Ben takes Femi takes B ##E ##N [SEP]"]


def test_states_are_the_librarys_own_with_or_without_padding(backbone, toy):
    windows = backbone.windows(corpus_of("Ben takes aspirin daily .", "Femi", doc=None), True)
    reference = transformers.AutoModel.from_pretrained(toy)
    assert backbone.taps == [2, 4, 5]
    for tap, states in zip(backbone.taps, backbone.states(windows), strict=True):
        for window, state in zip(windows, states, strict=True):
            whole = reference(torch.tensor(window.pieces)[None], output_hidden_states=True)
            assert torch.allclose(state.float().cpu(), whole.hidden_states[tap][0], atol=0.1)


def test_the_cache_spares_the_encoder_and_belongs_to_its_weights(toy, make_encoder, crowd):
    first, second = Backbone(toy, cache=True), Backbone(toy, cache=True)
    windows = first.windows(crowd[:8], True)
    assert list(first.encode(windows))[-1] == 1
    second.model = None
    assert list(second.encode(windows)) == []
    assert torch.equal(second.states(windows)[2][1], first.states(windows)[2][1])
    assert list(Backbone(make_encoder(phase=1), cache=True).encode(windows))


@pytest.mark.usefixtures("short_passes")
def test_by_default_states_last_only_as_long_as_the_process(
    make_encoder, crowd, tmp_path, monkeypatch
):
    monkeypatch.setenv("CROWDLAB_CACHE", str(tmp_path))
    unused = make_encoder(phase=2)
    Encoder(model=unused, rounds=1).fit(crowd)
    EncoderTagger(model=unused, epochs=1).fit(crowd, consensus="gold")
    again = Backbone(unused)
    assert list(again.encode(again.windows(crowd, True))) == []
    assert not list(tmp_path.iterdir())


def test_a_damaged_cache_costs_only_a_warning(toy, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CROWDLAB_CACHE", str(tmp_path))
    path = Path(Backbone(toy, cache=True).cache.path)
    path.write_text("not a database, but long enough to be read as one" * 9)
    with caplog.at_level(logging.WARNING):
        backbone = Backbone(toy, cache=True)
    assert str(path) in caplog.text
    assert list(backbone.encode(backbone.windows(corpus_of("Femi stopped Femi"), True))) == [1]


@pytest.mark.parametrize("lost", ["config.json", "model.safetensors", "tokenizer.json"])
def test_half_an_encoder_is_refused(toy, tmp_path, lost):
    folder = shutil.copytree(toy, tmp_path / "half", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(InputError, match="half"):
        Backbone(str(folder))


@pytest.mark.parametrize("kind", ["Bert", "Roberta", "DistilBert", "DebertaV2", "ModernBert"])
def test_the_trainable_top_starts_as_the_frozen_one(make_encoder, kind):
    special = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
    backbone = Backbone(make_encoder(kind, **special))
    windows = backbone.windows(corpus_of("Ben takes aspirin " * 30, "Femi", doc=None), True)
    *_, below, frozen = backbone.states(windows)
    top = Top(backbone).eval()
    with torch.autocast("cpu", enabled=backbone.dtype == torch.bfloat16):
        tuned = top(windows, below)
    for ours, theirs in zip(tuned, frozen, strict=True):
        assert torch.allclose(ours[: len(theirs)].float(), theirs.float(), atol=0.1)
    assert not any(each.requires_grad for each in backbone.model.parameters())


def test_a_head_never_looks_into_a_neighbouring_window():
    head, states = Head(5, 3).eval(), torch.randn(30, 5)
    together = head(states, torch.tensor([12, 18]))
    assert torch.allclose(together[12:], head(states[12:], torch.tensor([18])), atol=1e-5)
    assert not torch.allclose(together, head(states, torch.tensor([30])), atol=1e-3)


def test_chains_leave_out_unjudged_units_and_the_end_of_a_cut_span():
    tags = np.array([0, 1, 2, 2, 0, 1, UNANSWERED, UNANSWERED, 1, 0])
    windows = [Window(rows, rows, rows) for rows in np.split(np.arange(10), [3])]
    chains = Targets([tags], np.array([0, 6, 8, 10])).chains(windows, 0)
    assert chains.rows.tolist() == [0, 1, 2, 4, 5, 8, 9]
    assert chains.bounds.tolist() == [0, 3, 5, 7]


def test_other_mentions_in_the_document_are_evidence():
    corpus = Corpus([Unit("a", "Ben of BEN of", doc="d"), Unit("b", "Ben", doc="e")])
    posteriors = np.eye(3)[[1, 2, 0, 0, 0]]
    odds = np.log(1.2 / 0.2)
    assert Mentions(corpus).evidence(posteriors)[:, 1] == pytest.approx([-odds, 0, odds, 0, 0])


def test_a_long_span_with_uncertain_edges_is_kept():
    scores = np.zeros((9, 3))
    scores[[0, -1], 1:] = -50
    scores[1:3, 1] = 0
    scores[3:, 1] = -50
    lattice = Lattice.of_scores(
        scores - [0, 0.2, 0], np.array([0, 9]), TagSet("x"), np.zeros((3, 3))
    )
    assert not lattice.best_tags().any()
    assert likely_tags(lattice)[2:5].all()


def test_a_word_is_never_read_at_sentencepieces_blank():
    pieces = [(piece, -1.0) for piece in ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁a", "東", ","]]
    tokenizer = transformers.XLMRobertaTokenizer(vocab=pieces)

    def read(**options):
        (window,) = cut_windows(corpus_of("a, 東"), tokenizer, 40, **options)
        return tokenizer.convert_ids_to_tokens(window.pieces[window.starts])

    assert read() == ["▁a", ",", "東"]
    assert read(blanks=True) == ["▁a", "▁", "▁"]


def test_a_model_saved_without_the_choice_keeps_its_blanks(backbone, toy):
    identity = backbone.identity()
    assert not Backbone.reopen(toy, identity, True).blanks
    del identity["blanks"]
    assert Backbone.reopen(toy, identity, True).blanks


def test_unusual_architectures_are_read_or_refused_in_a_sentence(toy, tmp_path):
    def saved(config):
        transformers.AutoTokenizer.from_pretrained(toy).save_pretrained(tmp_path)
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
        return str(tmp_path)

    xlnet = Backbone(
        saved(transformers.XLNetConfig(vocab_size=200, d_model=24, n_layer=3, n_head=2, d_inner=24))
    )
    (window,) = xlnet.windows(corpus_of("Ben takes insulin"), True)
    assert xlnet.states([window])[0][0].shape == (5, 24)
    with pytest.raises(InputError, match="BERT-like"):
        Backbone(
            saved(transformers.FlaubertConfig(vocab_size=200, emb_dim=24, n_layers=3, n_heads=2))
        )
