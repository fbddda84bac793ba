"""Spans and errors as tables that filter in milliseconds: a mark is a row of one."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from crowdlab.core.records import Span
from crowdlab.metrics import find_errors
from crowdlab.metrics.passages import Passages
from crowdlab.metrics.table import SpanTable

Answer = tuple[int, str, tuple[Span, ...]]
"""A unit's position, the source that answered it, and the spans."""


def list_sources(answers: Sequence[Answer]) -> pd.DataFrame:
    sources = pd.DataFrame([each[:2] for each in answers], columns=["position", "source"])
    return sources.astype({"position": int, "source": "category"})


def list_spans(answers: Sequence[Answer]) -> pd.DataFrame:
    """`span` is a number that equal spans share."""
    table = SpanTable([spans for _, _, spans in answers])
    numbers: dict[Span, int] = {}
    return (
        list_sources(answers)
        .iloc[table.answer]
        .assign(
            start=table.start,
            end=table.end,
            label=table.label,
            span=np.array([numbers.setdefault(span, len(numbers)) for span in table.spans], int),
            confidence=np.array([span.confidence for span in table.spans], float),
        )
    )


def list_errors(answers: Sequence[Answer], right: Mapping[int, tuple[Span, ...]]) -> pd.DataFrame:
    errors = find_errors([spans for _, _, spans in answers], [right[p] for p, _, _ in answers])
    return errors.join(list_sources(answers), on="answer")


def place(passages: Passages, marks: pd.DataFrame) -> pd.DataFrame:
    """A row for each passage that a span or error touches, with names that compare quickly."""
    row, passage = passages.touched(marks["position"], marks["start"], marks["end"])
    names = marks.columns.intersection(["source", "kind", "label", "given"])
    return (
        marks.astype(dict.fromkeys(names, "category"))
        .iloc[row]
        .reset_index(drop=True)
        .assign(passage=passage)
    )


def where(marks: pd.DataFrame, **values: str | None) -> pd.DataFrame:
    for column, value in values.items():
        marks = marks if value is None else marks[marks[column] == value]
    return marks


def with_label(marks: pd.DataFrame, label: str) -> pd.DataFrame:
    return marks[(marks.filter(["label", "given"]) == label).any(axis=1)]
