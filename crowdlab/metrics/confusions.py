"""What annotators disagree about, with examples: where the instructions need a sentence."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations

import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Span, Unit

OTHER_EDGES, NOT_MARKED = "other edges", "not marked"
_UNMARKED = frozenset([NOT_MARKED])
_AROUND = 40  # characters on each side of an example
_EXAMPLES = 3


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
            for first, second in combinations(set(answers), 2)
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


def disputed_phrases(corpus: Corpus) -> pd.DataFrame:
    """A row for each phrase that annotators treated differently, the most disputed first.

    `places` counts where they did, and `answers` says what they did there. A place weighs as much
    as the share of pairs of annotators who differ on it, so a stray mark in a crowd weighs little.
    """
    places: dict[str, list[tuple[float, Unit, Span]]] = defaultdict(list)
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for unit, span, answers in _marked_places(corpus):
        counts, total = Counter(answers), len(answers)
        if len(counts) > 1:
            phrase = span.covered(unit.text).casefold()
            alike = sum(count * (count - 1) for count in counts.values()) / (total * (total - 1))
            places[phrase].append((1 - alike, unit, span))
            tallies[phrase].update(chain.from_iterable(map(sorted, answers)))
    rows = []
    for phrase, found in sorted(places.items(), key=lambda item: -sum(e[0] for e in item[1])):
        _, unit, span = max(found, key=lambda each: each[0])
        said = ", ".join(f"{answer} {count:,}" for answer, count in tallies[phrase].most_common())
        rows.append((span.covered(unit.text), len(found), said, *_example(unit, span)))
    return pd.DataFrame(rows, columns=["phrase", "places", "answers", "id", "example"])


def _marked_places(corpus: Corpus) -> Iterator[tuple[Unit, Span, list[frozenset[str]]]]:
    """Each range that someone marked, and what each annotator of its unit did there."""
    for unit in corpus:
        marked = {span.ranges: span for judgment in unit.judgments for span in judgment.spans}
        for ranges, span in sorted(marked.items()):
            answers, start, end = [], span.start, span.end
            for judgment in unit.judgments:
                answer = _UNMARKED
                for own in judgment.spans:
                    if own.start < end and start < own.end:
                        label = own.label if own.ranges == ranges else None
                        answer = _with_label(answer, label)
                answers.append(answer)
            yield unit, span, answers


@cache
def _with_label(answer: frozenset[str], label: str | None) -> frozenset[str]:
    """An answer after one more overlapping span, which has no `label` if its edges differ."""
    labels = answer.union([label] if label else ()) - {OTHER_EDGES, NOT_MARKED}
    return labels or frozenset([OTHER_EDGES])


def _example(unit: Unit, span: Span) -> tuple[str, str]:
    text, start, end = unit.text, max(0, span.start - _AROUND), span.end + _AROUND
    words = f"{text[start : span.start]}[{text[span.start : span.end]}]{text[span.end : end]}"
    return unit.id, "…" * (start > 0) + " ".join(words.split()) + "…" * (end < len(text))
