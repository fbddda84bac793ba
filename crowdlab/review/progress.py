"""When to stop: what the latest answers mended, and what is probably left."""

from collections.abc import Container
from typing import NamedTuple

from crowdlab.core.errors import counted
from crowdlab.core.questions import choice
from crowdlab.core.records import Judgment
from crowdlab.review.values import values_of

LATEST = 20  # answers


class Progress(NamedTuple):
    """The latest `answers` of this sitting `mended` some errors, and the model expects `left` more.

    An error is a wrong span, a missing one, or a wrong value. The model knows only of the spans
    that it or a worker proposed.
    """

    answers: int
    mended: int
    left: float

    def __str__(self) -> str:
        answers = "answer" if self.answers == 1 else f"{self.answers} answers"
        latest = f"Your last {answers} mended {counted(self.mended, 'errors')}. "
        left = counted(round(float(f"{self.left:.2g}")), "errors")
        guess = f"Roughly {left} may be left, apart from spans that nobody proposed."
        return latest * bool(self.answers) + guess


class Tally:
    """What each decision of this sitting mended."""

    def __init__(self) -> None:
        self._decisions: list[tuple[int, bool, int]] = []

    def add(self, number: int, closes: bool, mended: int) -> None:
        self._decisions.append((number, closes, mended))

    def progress(self, in_force: Container[int], left: float) -> Progress:
        answers = total = 0
        for number, closes, mended in reversed(self._decisions):
            if number in in_force:
                if closes and answers == LATEST:
                    break
                answers, total = answers + closes, total + mended
        return Progress(answers, max(total, 0), left)


def differences(one: Judgment, other: Judgment) -> int:
    """The spans that only one answer has, and the values that differ about the others."""
    odd = {*one.spans} ^ {*other.spans}
    ours, theirs = (
        {(*v[:2], choice(v.value)) for v in values_of(each) if v.value and odd.isdisjoint(v.ends)}
        for each in (one, other)
    )
    return len(odd) + len({each[:2] for each in ours ^ theirs})
