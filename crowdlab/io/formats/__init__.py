"""One file for each tool's format. Readers report what a file says and repair nothing."""

from collections.abc import Collection

from crowdlab.core.errors import InputError
from crowdlab.io.formats import (
    argilla,
    brat,
    conll,
    doccano,
    huggingface,
    jsonl,
    label_studio,
    mturk,
    prodigy,
    sagemaker,
    spacy,
    table,
    text,
    uima,
    webanno,
)
from crowdlab.io.formats.table import writers as table_writers
from crowdlab.io.intake.columns import plain
from crowdlab.io.intake.file import File
from crowdlab.io.raw import Format

# The order is that of detection: the more telling a format's signs, the earlier it stands.
_READ = (
    *(brat, webanno, uima, conll),
    *(label_studio, argilla, sagemaker, mturk, prodigy, huggingface, doccano, jsonl, table, text),
)
READERS = {module.FORMAT.name: module.FORMAT for module in _READ}

_WRITTEN = (jsonl, conll, brat, label_studio, doccano, prodigy, spacy, huggingface)
WRITERS = {each.name: each for each in (*(m.WRITER for m in _WRITTEN), *table_writers.WRITERS)}

_ALIASES = {
    "crowdlab": "jsonl",
    "hf": "huggingface",
    "docbin": "spacy",
    "xmi": "uima",
    "txt": "text",
    **dict.fromkeys(("csv", "tsv", "xlsx", "parquet"), "table"),
}


def detect(file: File) -> Format | None:
    if jsonl.is_certain(file):
        return jsonl.FORMAT
    return next((each for each in READERS.values() if each.detect(file)), None)


def find(name: str, known: Collection[str], flag: str) -> str:
    """A format's own name, from any spelling of it."""
    by_plain = {plain(each): each for each in known}
    found = by_plain.get(plain(name)) or _ALIASES.get(plain(name))
    if found not in known:
        raise InputError(f"{flag} cannot be {name!r}. Choose from: {', '.join(known)}.")
    return str(found)
