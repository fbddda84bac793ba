"""Named entities in news, from files with one token a line.

`load_conll` has the gold of CoNLL-2003 English (Tjong Kim Sang and De Meulder 2003), and `load_ner`
a part of it as 47 Mechanical Turk workers marked it (Rodrigues et al. 2014).
"""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD, Judgment, Range, Span, Unit
from crowdlab.datasets.download import Remote, pseudonyms

Sentence = tuple[list[str], list[str]]
"""Its words and their tags."""


ARCHIVE = Remote(
    "task1.zip",
    "https://raw.githubusercontent.com/thanhan/seqcrowd-acl17/"
    "2a8a86f9ab4121d16b5abe5437bc764d306b87ae/task1.zip",
    "bee337089cd5ee776f475b50aef7fd670155909c02d0cd360db602ec9e82e10d",
)
PROTOCOLS = ("aligned", "paper")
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
    units, documents = [], re.split(rb"-DOCSTART-.*", data)
    for index, document in enumerate(filter(None, map(sentences, documents)), 1):
        for number, sentence in enumerate(document, 1):
            units.append(sentence_unit(f"{split}-{index}", number, sentence, _ROLES[split]))
    return Corpus(units, name=f"conll-{split}")


def load_ner(protocol: str = "aligned") -> Corpus:
    """Sentences with gold, whose `meta["split"]` is val or test.

    In some workers' sentences the tokens differ from the gold file's. `paper` drops these, as
    Nguyen et al. (2017) did; `aligned` recovers nearly all by matching characters. A sentence
    that is left without judgments is dropped.

    The files have three oddities. In four workers' files some tokens end in /LOC, which gives away
    the gold locations, and is removed. Eight sentences have a stray tag in their text, such as
    T-72/B-MISC, and are kept as published. An I- that continues no span begins one.
    """
    if protocol not in PROTOCOLS:
        raise InputError(
            f"NER has no protocol {protocol!r}. Choose one of: {', '.join(PROTOCOLS)}."
        )
    gold, crowd = _read_documents()
    names = pseudonyms(worker for answers in crowd.values() for worker in answers)
    units = []
    for (split, doc), document in gold.items():
        for number, sentence in enumerate(document):
            words, own_ranges = sentence[0], word_ranges(sentence[0])
            judgments = []
            for worker, answers in crowd[split, doc].items():
                pieces, tags = answers[number]
                if pieces == words:
                    judgments.append(Judgment(names[worker], tagged_spans(tags, own_ranges)))
                elif protocol == "aligned" and (ranges := _align(pieces, words)):
                    judgments.append(Judgment(names[worker], tagged_spans(tags, ranges)))
            if judgments:
                units.append(sentence_unit(doc, number + 1, sentence, split, judgments))
    return Corpus(units, name="ner" if protocol == "aligned" else "ner-paper")


_Documents = dict[tuple[str, str], list[Sentence]]


def _read_documents() -> tuple[_Documents, dict[tuple[str, str], dict[str, list[Sentence]]]]:
    """The gold sentences and each worker's, by split and document."""
    gold: _Documents = {}
    crowd: dict[tuple[str, str], dict[str, list[Sentence]]] = defaultdict(dict)
    with zipfile.ZipFile(io.BytesIO(ARCHIVE.read()[ARCHIVE.name])) as archive:
        for name in sorted(archive.namelist()):
            match name.removesuffix(".txt").split("/"):
                case [_, split, "ground_truth", doc] if doc:
                    gold[split, doc] = sentences(archive.read(name))
                case [_, split, "mturk_train_data", worker, doc] if doc:
                    crowd[split, doc][worker] = sentences(archive.read(name))
    return gold, crowd


def _align(pieces: list[str], words: list[str]) -> list[Range] | None:
    """Where a worker's tokens lie in the gold sentence, if they spell the same characters."""
    pieces = [piece.replace("/LOC", "") for piece in pieces]  # it must reach no method
    if "".join(pieces) != "".join(words):
        return None
    places = [place for start, end in word_ranges(words) for place in range(start, end)]
    edges = pairwise(accumulate(map(len, pieces), initial=0))
    return [(places[low], places[high - 1] + 1) if low < high else (0, 0) for low, high in edges]


def sentences(data: bytes) -> list[Sentence]:
    """The word is a line's first column and the tag its last. A lone tag has the empty word."""
    blocks = (block.splitlines() for block in data.decode().split("\n\n") if block.strip())
    tables = ([line.split() for line in block if line.strip()] for block in blocks)
    return [
        ([row[0] if len(row) > 1 else "" for row in rows], [row[-1] for row in rows])
        for rows in tables
    ]


def word_ranges(words: Sequence[str]) -> list[Range]:
    """Where each word lies once the words are joined by spaces."""
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]


def tagged_spans(tags: Iterable[str], ranges: Sequence[Range]) -> tuple[Span, ...]:
    """As in CoNLL's scorer, an I that continues nothing opens a span, so IOB1 reads too."""
    runs: list[tuple[str, list[Range]]] = []
    previous = ""
    for tag, (start, end) in zip(tags, ranges, strict=True):
        label = tag[2:]
        if label and (tag[0] == "B" or label != previous):
            runs.append((label, []))
        if label and start < end:
            runs[-1][1].append((start, end))
        previous = label
    return tuple(Span(parts[0][0], parts[-1][1], label) for label, parts in runs if parts)


def sentence_unit(
    doc: str, number: int, sentence: Sentence, split: str, judgments: Iterable[Judgment] = ()
) -> Unit:
    words, tags = sentence
    ranges = word_ranges(words)
    return Unit(
        id=f"{doc}:{number}",
        text=" ".join(words),
        judgments=tuple(judgments),
        gold=Judgment(GOLD, tagged_spans(tags, ranges)),
        doc=doc,
        tokens=np.array(ranges, np.int32),
        meta={"split": split},
    )
