"""The public corpora and the embedded sample, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.datasets.ner import load_conll, load_ner
from crowdlab.datasets.pico import load_pico
from crowdlab.datasets.sample import load_sample

__all__ = ["NAMES", "load", "load_conll", "load_ner", "load_pico"]

_LOADERS: dict[str, Callable[..., Corpus]] = {
    "sample": load_sample,
    "ner": load_ner,
    "ner-paper": partial(load_ner, "paper"),
    "pico": load_pico,
    "conll-train": partial(load_conll, "train"),
    "conll-testa": partial(load_conll, "testa"),
    "conll-testb": partial(load_conll, "testb"),
}
NAMES = tuple(_LOADERS)


def load(name: str, **options: Any) -> Corpus:
    """The dataset that has this name on the command line."""
    if name not in _LOADERS:
        raise InputError(f"There is no dataset {name!r}. Choose one of: {', '.join(NAMES)}.")
    return _LOADERS[name](**options)
