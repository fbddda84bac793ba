"""Give spans back what BIO took from them: edges inside a token, and their fragments."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Range, Span, Unit


def restore(corpus: Corpus, answers: Sequence[tuple[Span, ...]]) -> list[tuple[Span, ...]]:
    restored = list(answers)
    for position in _reshaped(corpus).tolist():
        if answers[position]:
            restored[position] = _restore(
                corpus[position], corpus.tokens[position], answers[position]
            )
    return restored


def _reshaped(corpus: Corpus) -> np.ndarray:
    """The positions of the units with a span that is not simply a run of tokens."""
    spans, tokens = corpus.flat.spans, corpus.tokens
    unit = corpus.flat.unit[spans.owner]
    first, stop = tokens.touched(unit, spans.start, spans.end)
    plain = (first < stop) & (spans.fragment == 0)
    plain[plain] = (tokens.ranges[first[plain], 0] == spans.start[plain]) & (
        tokens.ranges[stop[plain] - 1, 1] == spans.end[plain]
    )
    return np.unique(unit[~plain])


def _restore(unit: Unit, tokens: np.ndarray, spans: tuple[Span, ...]) -> tuple[Span, ...]:
    """Each span takes the form that most of the workers who marked those tokens gave it."""
    marked = Counter(span for judgment in unit.judgments for span in set(judgment.spans))
    edges = np.array([each for span in marked for each in span.ranges]).reshape(-1, 2)
    first = tokens[:, 1].searchsorted(edges[:, 0], "right").clip(max=len(tokens) - 1)
    last = (tokens[:, 0].searchsorted(edges[:, 1]) - 1).clip(min=0)
    snapped = zip(tokens[first, 0].tolist(), tokens[last, 1].tolist(), strict=True)

    forms: dict[tuple[str, tuple[Range, ...]], Counter[Span]] = defaultdict(Counter)
    for span, count in marked.items():
        forms[span.label, tuple(next(snapped) for _ in span.ranges)][span] += count

    left = {(span.label, (span.start, span.end)): span for span in spans}
    restored = []
    for label, pieces in sorted(forms, key=lambda form: (-forms[form].total(), form)):
        if all((label, piece) in left for piece in pieces):
            parts = [left.pop((label, piece)) for piece in dict.fromkeys(pieces)]
            given = forms[label, pieces]
            best = min(given, key=lambda span: (-given[span], span.start - span.end, span))
            if unit.tokens is not None:  # the user's own tokens are not to be cut
                fragments = tuple((part.start, part.end) for part in parts) if parts[1:] else ()
                best = Span(parts[0].start, parts[-1].end, label, fragments)
            confidence = min(part.confidence or 0 for part in parts)
            restored.append(replace(best, confidence=confidence, meta=None))
    return tuple(sorted([*restored, *left.values()]))
