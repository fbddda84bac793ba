"""Named entities in news, marked by 47 Mechanical Turk workers (Rodrigues et al. 2014)."""

import io
import zipfile
from collections import defaultdict
from itertools import accumulate, pairwise

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Judgment, Range
from crowdlab.datasets.columns import Sentence, sentence_unit, sentences, tagged_spans, word_ranges
from crowdlab.datasets.download import Remote, pseudonyms

ARCHIVE = Remote(
    "task1.zip",
    "https://raw.githubusercontent.com/thanhan/seqcrowd-acl17/"
    "2a8a86f9ab4121d16b5abe5437bc764d306b87ae/task1.zip",
    "bee337089cd5ee776f475b50aef7fd670155909c02d0cd360db602ec9e82e10d",
)
PROTOCOLS = ("aligned", "paper")


def load_ner(protocol: str = "aligned") -> Corpus:
    """Sentences with gold, whose `meta["split"]` is val or test.

    In some workers' sentences the tokens differ from the gold file's. `paper` drops these, as
    Nguyen et al. (2017) did; `aligned` recovers nearly all by matching characters. A sentence
    that is left without judgments is dropped.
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
    # Four workers' files mark the gold locations with this suffix. It must reach no method.
    pieces = [piece.replace("/LOC", "") for piece in pieces]
    if "".join(pieces) != "".join(words):
        return None
    places = [place for start, end in word_ranges(words) for place in range(start, end)]
    edges = pairwise(accumulate(map(len, pieces), initial=0))
    return [(places[low], places[high - 1] + 1) if low < high else (0, 0) for low, high in edges]
