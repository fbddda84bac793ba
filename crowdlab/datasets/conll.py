"""CoNLL-2003 English (Tjong Kim Sang and De Meulder 2003): gold only, for testing taggers."""

import re

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.datasets.columns import sentence_unit, sentences
from crowdlab.datasets.download import Remote

_ORIGIN = (
    "https://raw.githubusercontent.com/glample/tagger/1c9618889fb89500cc5e70c45c27859b89d44449"
)
FILES = {
    part: Remote(f"conll2003/eng.{part}", f"{_ORIGIN}/dataset/eng.{part}", sha256)
    for part, sha256 in {
        "train": "1f829db7620be0f4a5fff90203eeef27580a75546fdbf180e36ff542b92e6a92",
        "testa": "426445b024120cfbd770fb4c0dafb6710f35afc08056b82837aa166a8cd6aef7",
        "testb": "ae78c673d851c4308090fed5fb4412474c8b1fc91fe20728fdf62fdbfa1a5b2c",
    }.items()
}
_ROLES = {"train": "train", "testa": "val", "testb": "test"}


def load_conll(split: str = "testb") -> Corpus:
    """The sentences of `train`, `testa` or `testb`; their `meta["split"]` is train, val or test."""
    if split not in FILES:
        raise InputError(f"CoNLL-2003 has no split {split!r}. Choose one of: {', '.join(FILES)}.")
    (data,) = FILES[split].read().values()
    units = []
    for index, document in enumerate(filter(None, map(sentences, _documents(data))), 1):
        for number, sentence in enumerate(document, 1):
            units.append(sentence_unit(f"{split}-{index}", number, sentence, _ROLES[split]))
    return Corpus(units, name=f"conll-{split}")


def _documents(data: bytes) -> list[bytes]:
    return re.split(rb"-DOCSTART-.*", data)
