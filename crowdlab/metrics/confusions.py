"""What annotators disagree about, with examples: where the instructions need a sentence."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from operator import or_

import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Range, Span, Unit

OTHER_EDGES, NOT_MARKED = "other edges", "not marked"
_AROUND = 40  # characters on each side of an example
_EXAMPLES = 3

_Answers = dict[tuple[str, ...], int]
"""How many annotators gave each answer, which lists its labels."""


def confused_labels(corpus: Corpus) -> pd.DataFrame:
    """A row for each two labels that different annotators gave to the same words, commonest first.

    `places` counts where that happened, `phrases` has the commonest words, and `example` is one
    place, in the unit `id`.

    >>> from crowdlab import Judgment
    >>> answers = Judgment("ana", (Span(0, 6, "LOC"),)), Judgment("ben", (Span(0, 6, "ORG"),))
    >>> confused_labels(Corpus([Unit("u1", "Tarnby won.", answers)])).to_numpy().tolist()
    [['LOC', 'ORG', 1, 'Tarnby', 'u1', '[Tarnby] won.']]
    """
    places: dict[tuple[str, str], list[tuple[Unit, Span]]] = defaultdict(list)
    for unit, span, answers in _marked_places(corpus):
        for pair in {
            (min(ours, theirs), max(ours, theirs))
            for first, second in combinations(map(set, answers), 2)
            for ours in first - second - {OTHER_EDGES, NOT_MARKED}
            for theirs in second - first - {OTHER_EDGES, NOT_MARKED}
        }:
            places[pair].append((unit, span))
    rows = []
    for pair, found in sorted(places.items(), key=lambda item: (-len(item[1]), item[0])):
        phrases = Counter(span.covered(unit.text) for unit, span in found).most_common(_EXAMPLES)
        example = next(each for each in found if each[1].covered(each[0].text) == phrases[0][0])
        rows.append((*pair, len(found), "; ".join(dict(phrases)), *_example(*example)))
    return pd.DataFrame(rows, columns=["label", "other", "places", "phrases", "id", "example"])


def disputed_phrases(corpus: Corpus, most: int | None = None) -> pd.DataFrame:
    """A row for each phrase that annotators treated differently, the `most` disputed first.

    `places` counts where they did, and `answers` says what they did there. A place weighs as much
    as the share of pairs of annotators who differ on it, so a stray mark in a crowd weighs little.
    """
    places: dict[str, list[tuple[float, Unit, Span, _Answers]]] = defaultdict(list)
    for unit, span, answers in _marked_places(corpus):
        if len(answers) > 1:
            total = len(unit.judgments)
            alike = sum([count * (count - 1) for count in answers.values()]) / (total * (total - 1))
            places[span.covered(unit.text).casefold()].append((1 - alike, unit, span, answers))
    rows = []
    for found in sorted(places.values(), key=lambda own: -sum([each[0] for each in own]))[:most]:
        _, unit, span, _ = max(found, key=lambda each: each[0])
        tally = Counter[str]()
        for answer, count in (item for *_, answers in found for item in answers.items()):
            tally.update(dict.fromkeys(answer, count))
        said = ", ".join(f"{answer} {count:,}" for answer, count in tally.most_common())
        rows.append((span.covered(unit.text), len(found), said, *_example(unit, span)))
    return pd.DataFrame(rows, columns=["phrase", "places", "answers", "id", "example"])


def _marked_places(corpus: Corpus) -> Iterator[tuple[Unit, Span, _Answers]]:
    """Each range that someone marked, and what the annotators of its text did there.

    A set of annotators is a number with a bit for each, so a crowd costs no more than a pair.
    """
    for unit in corpus:
        marked: dict[tuple[Range, ...], tuple[Span, dict[str, int]]] = {}
        for number, judgment in enumerate(unit.judgments):
            for span in judgment.spans:
                _, labels = marked.setdefault(span.ranges, (span, {}))
                labels[span.label] = labels.get(span.label, 0) | 1 << number
        places, everyone = [marked[key] for key in sorted(marked)], (1 << len(unit.judgments)) - 1
        own = [reduce(or_, labels.values()) for _, labels in places]
        near = own.copy()
        for first, (span, _) in enumerate(places):
            for later in range(first + 1, len(places)):
                if places[later][0].start >= span.end:
                    break
                near[first] |= own[later]
                near[later] |= own[first]
        for (span, labels), exactly, nearly in zip(places, own, near, strict=True):
            groups: dict[int, tuple[str, ...]] = {exactly: ()}
            for label, who in sorted(labels.items()):
                sides = (
                    ((g & who, (*said, label)), (g & ~who, said)) for g, said in groups.items()
                )
                groups = {group: said for side in sides for group, said in side if group}
            groups |= {nearly & ~exactly: (OTHER_EDGES,), everyone & ~nearly: (NOT_MARKED,)}
            in_turn = sorted(filter(None, groups), key=lambda group: group & -group)
            yield unit, span, {groups[group]: group.bit_count() for group in in_turn}


def _example(unit: Unit, span: Span) -> tuple[str, str]:
    return unit.id, excerpt(unit.text, span.start, span.end)


def excerpt(text: str, start: int, end: int) -> str:
    """The words at start:end in brackets, with a little of the text on each side."""
    first, last = max(0, start - _AROUND), end + _AROUND
    words = f"{text[first:start]}[{text[start:end]}]{text[end:last]}"
    return "…" * (first > 0) + " ".join(words.split()) + "…" * (last < len(text))
