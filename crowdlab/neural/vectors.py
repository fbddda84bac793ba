"""Pretrained word vectors: a GloVe or word2vec text file, or a model's embedding table."""

import codecs
import gzip
import logging
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from crowdlab.core.errors import InputError, needs_extra

log = logging.getLogger(__name__)

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
COMMON_WORDS = 200_000
"""How many of a file's first words, its most frequent, are kept beside the training data's."""

_TYPICAL_LENGTH = 4
_MODEL_FILES = ("tokenizer.json", "model.safetensors")
_TABLES = ("word_embeddings", "tok_embeddings", "embed_tokens", "wte", "shared")


@dataclass(frozen=True, eq=False)
class Vectors:
    """A table whose rows are `words`, or else the pieces of a `tokenizer` (its JSON)."""

    source: str
    table: np.ndarray
    words: Sequence[str] = ()
    tokenizer: str = ""

    def rows(self, words: Sequence[str]) -> list[list[int]]:
        """For each word, the rows whose mean is its vector; none if it is unknown."""
        if self.tokenizer:
            # Byte-level vocabularies hold a word with the space before it.
            spaced = [" " + word.encode("utf-8", "replace").decode() for word in words]
            return [self._splitter.encode(word, add_special_tokens=False).ids for word in spaced]
        found = (self._places.get(word, self._places.get(word.lower())) for word in words)
        return [[] if row is None else [row] for row in found]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    @cached_property
    def _splitter(self) -> Any:
        return _open_tokenizer(self.tokenizer)


def load_vectors(source: str, needed: Collection[str] = ()) -> Vectors | None:
    """The vectors of a text file, a model's folder or a Hugging Face name; None for "random".

    "auto" is the default model, or None if that cannot be fetched.
    """
    if source == "random":
        return None
    if source == "auto":
        try:
            return load_vectors(DEFAULT_MODEL)
        except InputError:
            log.warning(
                f"Could not fetch the word vectors of {DEFAULT_MODEL}, so words start from random "
                "vectors, which is less accurate. Train again online, or set `vectors` to a "
                'GloVe or word2vec file; "random" skips this attempt.'
            )
            return None
    path = Path(source).expanduser()
    if path.is_file():
        return _read_text(path, {*needed, *map(str.lower, needed)})
    files = [path / name if path.is_dir() else _fetch(source, name) for name in _MODEL_FILES]
    return _read_model(path.name if path.is_dir() else source, *files)


def _standardised(table: np.ndarray) -> np.ndarray:
    """Centred and of one typical length, so that one learning rate suits every source."""
    table = table - table.mean(axis=0)
    length = table.std() * table.shape[1] ** 0.5
    return (table * (_TYPICAL_LENGTH / (length or 1))).astype(np.float16)


def _read_text(path: Path, needed: set[str]) -> Vectors:
    cure = "Give a GloVe or word2vec text file: on each line a word, then its numbers."
    found: dict[str, np.ndarray] = {}
    width = 0
    for number, line in enumerate(_lines(path), 1):
        cells = line.removeprefix(codecs.BOM_UTF8).split()
        if not cells or (number == 1 and len(cells) == 2 and b"".join(cells).isdigit()):
            continue  # word2vec starts with the table's shape
        width = width or len(cells) - 1
        # A few published files have words with a space in them, or cut inside a character.
        word = b" ".join(cells[:-width]).decode(errors="replace")
        if word in found or (len(found) >= COMMON_WORDS and word not in needed):
            continue
        if (vector := _parse_vector(cells, width)) is None:
            raise InputError(f"{path}, line {number}: expected a word and {width} numbers. {cure}")
        found[word] = vector
    if not found:
        raise InputError(f"{path} holds no vectors. {cure}")
    return Vectors(path.name, _standardised(np.stack(list(found.values()))), words=list(found))


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield from file
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is cut short or not gzip. Download it again.") from None


def _parse_vector(cells: list[bytes], width: int) -> np.ndarray | None:
    try:
        vector = np.array(cells[-width:], np.float32)
    except ValueError:
        return None
    too_long = len(cells) > width + 1 and _parse_vector(cells[:-width], 1) is not None
    return vector if len(cells) > width > 0 and np.isfinite(vector).all() and not too_long else None


def _fetch(model: str, name: str) -> Path:
    with needs_extra("torch"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return Path(cached)
        log.info(f"Fetching {name} of {model} for its word vectors.")
        return Path(hf_hub_download(model, name))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise InputError(
            f"{model} is not a file or folder here, and its {name} could not be fetched from "
            f"Hugging Face ({type(error).__name__}). Check the name and the network, or set "
            '`vectors` to "random".'
        ) from None


def _read_model(source: str, tokenizer: Path, weights: Path) -> Vectors:
    cure = f"Choose a text model that has {' and '.join(_MODEL_FILES)}."
    try:
        splitter = tokenizer.read_text("utf-8")
        with safe_open(weights, "pt") as tensors:
            names = [name for name in tensors.keys() if name.split(".")[-2:][0] in _TABLES]  # noqa: SIM118
            table = tensors.get_tensor(names[0]).float().numpy() if names else None
    except (OSError, UnicodeError, SafetensorError) as error:
        raise InputError(f"{source} could not be read ({error}). {cure}") from None
    if table is None or len(table) < _open_tokenizer(splitter).get_vocab_size():
        raise InputError(f"{source} has no table of word vectors for its tokenizer. {cure}")
    return Vectors(source, _standardised(table), tokenizer=splitter)


def _open_tokenizer(text: str) -> Any:
    with needs_extra("torch"):
        from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises nothing narrower
        raise InputError(f"tokenizer.json could not be read ({error}). Copy it again.") from None
    tokenizer.no_padding()
    return tokenizer
