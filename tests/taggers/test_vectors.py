import gzip
import shutil

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from crowdlab import InputError, Tagger
from crowdlab.neural import vectors
from crowdlab.neural.vectors import load_vectors

GLOVE = "the 1 0 0\nBen 0 2 0\nben 0 0 3\n. . . 1 1 1\ncafé -1 0 1e-1\n"


@pytest.fixture
def model_folder(tmp_path):
    pieces = {"[UNK]": 0, "Ben": 1, "in": 2, "##sulin": 3}
    tokenizer = Tokenizer(models.WordPiece(pieces, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.enable_padding(length=8)
    (folder := tmp_path / "tiny").mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    tables = {"position_embeddings": np.ones((9, 4)), "word_embeddings": np.eye(4)}
    save_file({f"bert.{k}.weight": v for k, v in tables.items()}, folder / "model.safetensors")
    return folder


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("word2vec.vec", ("\ufeff5 3\n" + GLOVE).replace("\n", " \r\n").encode()),
        ("glove.txt.gz", gzip.compress(GLOVE.encode())),
    ],
)
def test_text_files(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    found = load_vectors(str(tmp_path / name))
    assert found.rows(["The", "Ben", "BEN", ". . .", "café", "dog"]) == [
        [0],
        [1],
        [2],
        [3],
        [4],
        [],
    ]
    assert found.table.argmax(axis=0).tolist() == [0, 1, 2]


def test_rare_words_are_kept_only_if_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "COMMON_WORDS", 2)
    (tmp_path / "v").write_text(GLOVE, "utf-8")
    assert load_vectors(str(tmp_path / "v"), ["Café"]).words == ["the", "Ben", "café"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v", b"a 1 2\nb 1\n", "line 2"),
        ("v", b"a 1 2\nb 1 2 3\n", "line 2"),
        ("v", b"a 1 2\nb nan 2\n", "line 2"),
        ("v", b"1 2\nthe \x9a\x99 \x99>\n", "line 2"),
        ("v", b"word\n", "line 1"),
        ("v", b"", "no vectors"),
        ("v.gz", gzip.compress(GLOVE.encode())[:30], "cut short"),
    ],
)
def test_bad_files_name_the_place(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_vectors(str(tmp_path / name))


def test_a_model_gives_the_pieces_of_each_word(model_folder):
    found = load_vectors(str(model_folder))
    assert found.rows(["Ben", "insulin", "\ud83d"]) == [[1], [2, 3], [0]]
    assert found.table.argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_a_saved_tagger_carries_its_vectors(model_folder, small, crowd, fresh, tmp_path):
    model = small("lstm", vectors=model_folder, epochs=1).fit(crowd)
    model.save(tmp_path / "saved")
    shutil.rmtree(model_folder)
    loaded = Tagger.load(tmp_path / "saved")
    assert loaded.vectors_ == "tiny"
    assert np.array_equal(loaded.predict(fresh).posteriors, model.predict(fresh).posteriors)


def test_vectors_reach_words_that_training_never_saw(small, crowd, tmp_path):
    rows = [f"{word} 3 0" for word in ("aspirin", "heparin", "insulin", "qqq")] + ["zzz -3 0"]
    (tmp_path / "v").write_text("\n".join(rows))
    model = small("lstm", vectors=tmp_path / "v").fit(crowd, consensus="gold")
    drug, other = (model.tag(f"{word}", threshold=0) for word in ("qqq", "zzz"))
    sure = [sum(s.confidence for s in spans if s.label == "DRUG") for spans in (drug, other)]
    assert sure[0] > sure[1] + 0.1


def test_offline_the_default_warns_and_a_named_model_fails(offline, small, crowd, caplog):
    assert small("lstm", vectors="auto", epochs=1).fit(crowd).vectors_ == "random"
    assert "Could not fetch the word vectors" in caplog.text
    with pytest.raises(InputError, match="could not be fetched"):
        load_vectors(vectors.DEFAULT_MODEL)
