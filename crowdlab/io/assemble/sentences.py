"""Files of the same tokens that break them into sentences differently."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.job import Job
from crowdlab.io.raw import Answer, Export, Record


def agree_on_breaks(exports: Sequence[Export], job: Job) -> None:
    """Keep only the sentence breaks that every file of the same text has."""
    same_text: dict[str, dict[Export, list[int]]] = defaultdict(dict)
    for export in exports:
        if all(record.rebuilt and record.tokens is not None for record in export.records):
            pieces = [fingerprint(record.text) for record in export.records]
            same_text["".join(pieces)][export] = list(accumulate(map(len, pieces)))
    for files in same_text.values():
        shared = set.intersection(*map(set, files.values()))
        for export, ends in files.items():
            groups: list[list[Record]] = [[]]
            for record, end in zip(export.records, ends, strict=True):
                groups[-1].append(record)
                if end in shared:
                    groups.append([])
                else:
                    what = "sentence breaks that other files lack, removed"
                    job.report.note("repaired", what, export.where(record))
            export.records = [_join(group) for group in groups if group]


def _join(records: list[Record]) -> Record:
    if len(records) == 1:
        return records[0]
    answers: dict[str | None, Answer] = {}
    tokens, shift = [], 0
    for record in records:
        tokens.append(np.asarray(record.tokens) + shift)
        for answer in record.answers:
            joined = answers.setdefault(answer.worker, replace(answer, marks=[]))
            joined.marks += [
                replace(mark, ranges=tuple((a + shift, b + shift) for a, b in mark.ranges))
                for mark in answer.marks
            ]
        shift += len(record.text) + 1
    text = " ".join(record.text for record in records)
    return replace(
        records[0], text=text, answers=[*answers.values()], tokens=np.concatenate(tokens)
    )
