"""The names of the methods and taggers, and where each lives. Naming one imports nothing."""

from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module
from typing import Any

from crowdlab.core.errors import InputError, needs_extra

DEFAULT_METHOD = "auto"
METHODS = {
    "auto": "crowdlab.aggregate.auto:Auto",
    "majority": "crowdlab.aggregate.majority:Majority",
    "dawid-skene": "crowdlab.aggregate.dawid_skene:DawidSkene",
    "mace": "crowdlab.aggregate.mace:MACE",
    "ds-hmm": "crowdlab.aggregate.ds_hmm:DSHMM",
    "hmm-crowd": "crowdlab.aggregate.hmm_crowd:HMMCrowd",
    "id-hmm": "crowdlab.aggregate.id_hmm:IDHMM",
    "crf-ma": "crowdlab.aggregate.crf_ma:CRFMA",
    "bsc-seq": "crowdlab.aggregate.bsc_seq:BSCSeq",
    "simple-vote": "crowdlab.aggregate.votes:SimpleVote",
    "trust-vote": "crowdlab.aggregate.votes:TrustVote",
    "experience-vote": "crowdlab.aggregate.votes:ExperienceVote",
    "encoder": "crowdlab.aggregate.encoder:Encoder",
}

DEFAULT_TAGGER = "lstm-crowd"
TAGGERS = {
    "lstm": "crowdlab.taggers.lstm:LSTM",
    "lstm-crowd": "crowdlab.taggers.lstm:LSTMCrowd",
    "lstm-crowd-cat": "crowdlab.taggers.lstm:LSTMCrowdCat",
    "crf": "crowdlab.taggers.crf:CRF",
    "crf-ma": "crowdlab.taggers.crf:CRFMATagger",
    "encoder": "crowdlab.taggers.encoder:EncoderTagger",
}

EXTRAS = {
    "crowdlab.taggers.lstm": "torch",
    "crowdlab.taggers.encoder": "encoder",
    "crowdlab.aggregate.encoder": "encoder",
}
"""The modules that load torch, and the extra that each needs."""


def resolve(path: str) -> Any:
    """Import `module:name`."""
    module, _, name = path.partition(":")
    if module not in EXTRAS:
        return getattr(import_module(module), name)
    with needs_extra(EXTRAS[module]):
        return getattr(import_module(module), name)


def lazily(module: str, homes: dict[str, str], extra: str | None = None) -> Callable[[str], Any]:
    """A `__getattr__` for `module`, which imports each name from its home on first use."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        with needs_extra(extra) if extra else nullcontext():
            return resolve(f"{module}.{homes[name]}:{name}")

    return load


def find(name: str, table: dict[str, str]) -> Any:
    """The class that `table` lists under `name`."""
    if name not in table:
        raise InputError(f"There is no {name!r}. Choose one of: {', '.join(table)}.")
    return resolve(table[name])
