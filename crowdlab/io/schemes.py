"""Token tags in any usual scheme, to marks."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from crowdlab.core.errors import InputError
from crowdlab.io.job import Job
from crowdlab.io.raw import ANY_LABEL, Answer, Mark

UNANSWERED = frozenset({"", "?", "_", "-"})
OUTSIDE = frozenset({"O", "o", "0"})
PLAIN = {"tag_scheme": "plain"}
"""The metadata of a unit in which every token has a tag of its own."""

_PREFIXED = re.compile(r"(?P<part>[BIESLUMbieslum])[-_](?P<label>.+)")
_SUFFIXED = re.compile(r"(?:(?P<label>.+)[-_])?(?P<part>[BIESM])")
_MEANINGS = {
    "io": "tags without B- or I- read as spans, equal neighbours being one (--tags plain: not so)",
    "plain": "tags read as one label a token, as parts of speech are (--tags io joins neighbours)",
}


@lru_cache(maxsize=4096)
def split_tag(tag: str) -> tuple[str, str] | None:
    """The part and label of a tag such as B-PER, PER-B or a bare B."""
    match = _PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag)
    return (match["part"].upper(), match["label"] or ANY_LABEL) if match else None


def is_tag(cell: str) -> bool:
    """Whether this can only be a span tag. A bare B could be a worker's name."""
    return cell in OUTSIDE or cell in UNANSWERED or (len(cell) > 2 and split_tag(cell) is not None)


def is_bio(tags: Sequence[str]) -> bool:
    """Whether the tags that mark something mostly have a B, I, E or S part."""
    marking = [tag for tag in tags if tag not in OUTSIDE and tag not in UNANSWERED]
    return sum(split_tag(tag) is not None for tag in marking) * 2 >= len(marking)


def scheme_of(tags: Sequence[str], job: Job, example: str) -> str:
    """One lenient `bio` reading covers IOB1, IOB2, BIOES, BILOU and prefixed IO."""
    if job.options.tags or is_bio(tags):
        return job.options.tags or "bio"
    scheme = "io" if sum(tag in OUTSIDE for tag in tags) * 4 >= len(tags) else "plain"
    job.report.note("assumed", _MEANINGS[scheme], example)
    return scheme


def named_tags(tags: Iterable[str], job: Job) -> list[str]:
    """Tags that are stored as numbers need their names, since these hold the B and I."""
    names = job.options.label_names
    return [names.get(tag, tag) if tag.isdigit() else tag for tag in tags]


def answer_from(
    worker: str | None, tags: Sequence[str], tokens: np.ndarray, scheme: str, job: Job, place: str
) -> list[Answer]:
    """The worker's answer, or none if they did not look at the sentence."""
    if tags and UNANSWERED.issuperset(tags):
        return []
    marks: list[Mark] = []
    current = None  # the label of the span that the next tag may continue
    for tag, (start, end) in zip(tags, tokens.tolist(), strict=True):
        if tag in UNANSWERED and not (scheme == "plain" and tag in ("?", "-")):
            job.report.note("assumed", "tokens without a tag read as outside any span", place)
            current = None
        elif tag in OUTSIDE and scheme != "plain":
            current = None
        else:
            part, label = _parts(tag, scheme)
            if label == current and part in "IMEL":
                marks[-1].ranges = ((marks[-1].ranges[0][0], end),)
            else:
                marks.append(Mark(((start, end),), label))
                if scheme == "bio" and part in "IMEL":
                    job.report.note("assumed", "spans that open with I-, as in IOB1 and IO", place)
            current = label if part in "BIM" else None
    return [Answer(worker, marks)]


def _parts(tag: str, scheme: str) -> tuple[str, str]:
    if scheme != "bio":
        return "I" if scheme == "io" else "S", tag
    if parts := split_tag(tag):
        return parts
    raise InputError(
        f"{tag!r} is not a tag like O, B-PER or I-PER. Correct it, or, if these tags have no B- "
        "and I-, use --tags io or --tags plain."
    )
