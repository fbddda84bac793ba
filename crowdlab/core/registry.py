"""The names of the methods and taggers, and where each lives. Naming one imports nothing."""

from pkgutil import resolve_name
from typing import Any

from crowdlab.core.errors import InputError, needs_extra

DEFAULT_METHOD = "auto"
METHODS: dict[str, str | type] = {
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
TAGGERS: dict[str, str | type] = {
    "lstm": "crowdlab.taggers.lstm:LSTM",
    "lstm-crowd": "crowdlab.taggers.lstm:LSTMCrowd",
    "lstm-crowd-cat": "crowdlab.taggers.lstm:LSTMCrowdCat",
    "crf": "crowdlab.taggers.crf:CRF",
    "crf-ma": "crowdlab.taggers.crf:CRFMATagger",
    "encoder": "crowdlab.taggers.encoder:EncoderTagger",
    "transformers": "crowdlab.taggers.transformer:TransformersTagger",
}


def find(name: str, table: dict[str, str | type]) -> Any:
    """The class that `table` lists under `name`, or that an installed package offers under it."""
    if name not in table:
        from importlib.metadata import entry_points

        for offered in entry_points(group="crowdlab", name=name):
            offered.load()
    if name not in table:
        raise InputError(
            f"There is no {name!r}. Choose one of: {', '.join(table)}. If it is your own, define "
            "or import its class first."
        )
    entry = table[name]
    with needs_extra("encoder" if name in ("encoder", "transformers") else "torch"):
        return resolve_name(entry) if isinstance(entry, str) else entry


def register(kind: type, table: dict[str, str | type]) -> None:
    """List a class under its own `name`. One that is defined again takes its earlier place."""
    if (name := vars(kind).get("name")) is None:
        return
    entry = table.get(name)
    if not isinstance(entry, str):
        table[name] = kind
    elif entry != f"{kind.__module__}:{kind.__name__}":
        raise InputError(f"crowdlab has its own {name!r}. Give {kind.__name__} another `name`.")


def check_named(model: Any) -> None:
    """Refuse to save a model that would load as one of another class."""
    if "name" not in vars(type(model)):
        raise InputError(f"{type(model).__name__} would load as {model.name}. Give it a `name`.")
