"""Stage 2 of a read, and the way back: one module for each tool's format.

A module has `FORMAT = Format(name, detect, read)` if it is read, and `WRITER` if it is written.
`detect(file)` looks at a `File`, and `read(file, load)` returns its `Record`s as the file states
them. A reader repairs nothing: `assemble` does that once, for all formats.
"""

from collections.abc import Collection

from crowdlab.core.errors import InputError
from crowdlab.io.files.columns import plain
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
from crowdlab.io.formats.label_studio import writing as label_studio_writing
from crowdlab.io.formats.table import writing as table_writing

# The order is that of detection: the more telling a format's signs, the earlier it stands.
_READ = (
    *(brat, webanno, uima, conll),
    *(label_studio, argilla, sagemaker, mturk, prodigy, huggingface, doccano, jsonl, table, text),
)
READERS = {module.FORMAT.name: module.FORMAT for module in _READ}

_WRITTEN = (jsonl, conll, brat, label_studio_writing, doccano, prodigy, spacy, huggingface)
WRITERS = {each.name: each for each in (*(m.WRITER for m in _WRITTEN), *table_writing.WRITERS)}

_ALIASES = {
    "crowdlab": "jsonl",
    "hf": "huggingface",
    "docbin": "spacy",
    "xmi": "uima",
    "txt": "text",
    **dict.fromkeys(("csv", "tsv", "xlsx", "parquet"), "table"),
}


def find(name: str, known: Collection[str], flag: str) -> str:
    """A format's own name, from any spelling of it."""
    by_plain = {plain(each): each for each in known}
    found = by_plain.get(plain(name)) or _ALIASES.get(plain(name))
    if found not in known:
        raise InputError(f"{flag} cannot be {name!r}. Choose from: {', '.join(known)}.")
    return str(found)
