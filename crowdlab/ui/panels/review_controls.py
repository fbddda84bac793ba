"""The buttons and tables around a dispute. A button's action is the key that does the same."""

from collections.abc import Callable, Collection, Mapping
from itertools import starmap

import pandas as pd
from markupsafe import Markup

from crowdlab.core.errors import counted
from crowdlab.review import Answer, Dispute, Poll, Review
from crowdlab.review.cursor import Cursor
from crowdlab.review.polls import in_words, shortened
from crowdlab.ui.kit.markup import button, chip, excerpt, flow, join, muted, note, tag, toggle
from crowdlab.ui.kit.table import Table, columns
from crowdlab.ui.passage_view import title_column

ANSWER_KEYS = ("Enter", "f", "g", "h", "j", "k", "x")  # the last is for the empty answer
_SAMPLE_ADVICE = (
    "These texts are random. Skip none, and read every word: all may have missed a span."
)


def progress(review: Review, dispute: Dispute | None, tables: Collection[str]) -> Markup:
    total, done = len(review.queue), int(review.queue["done"].sum())
    saved = counted(len(review.outcome.decisions), "decisions")
    what = "Passage" if review.sampling else "Question"
    return join(
        flow(
            toggle("Settle disputes", action="disputes", on=not review.sampling),
            toggle("Check a sample", action="sample", on=review.sampling),
            toggle("Queue", action="queue", on="queue" in tables),
            toggle("Decisions", action="decisions", on="decisions" in tables),
        ),
        flow(
            dispute and tag("b", f"{what} {dispute.rank + 1:,}", " (done)" * dispute.done),
            muted(f"{done:,} of {total:,} done · {saved} saved"),
        ),
        muted(_SAMPLE_ADVICE if review.sampling else str(review.progress())),
    )


def commands(names: Mapping[str, str]) -> Markup:
    return join(button(tag("kbd", key), name, action=key) for key, name in names.items())


def answers(dispute: Dispute, by_key: Mapping[str, Answer]) -> Markup:
    """A button for each whole answer, with the number of workers who gave it."""
    text, workers = dispute.passage.unit.text, len(dispute.passage.rows) - 1

    def words(answer: Answer) -> object:
        if len(by_key) == 1:
            return "Confirm, next"
        spans = ([tag("bdi", shortened(s.covered(text))), " ", chip(s.label)] for s in answer.spans)
        votes = tag("small", f"{len(answer.workers)} of {workers}")
        return [Markup(" + ").join(map(join, spans)) or "No span ", votes]

    return flow(
        button(tag("kbd", key), words(each), action=key, class_="cl-primary" * (key == "Enter"))
        for key, each in by_key.items()
    )


def finished(review: Review) -> Markup:
    undo = button("Undo the last decision", action="u") if review.outcome.decisions else None
    if review.sampling:
        left = any(
            review.corpus.units[at].id not in review.outcome.right for at in review.outcome.draw()
        )
        more = button("Draw more texts", action="sample") if left else None
        return note("The sample is checked. ", more, " ", undo, kind="good")
    return note("No dispute is left. ", undo, kind="good")


def current_span(cursor: Cursor, keys: Mapping[str, str]) -> Markup | None:
    """The span that these keys correct."""
    if not cursor.candidates:
        return None
    span, workers, judgments, _, chosen, _ = cursor.candidates[cursor.at]
    words = tag("bdi", shortened(span.covered(cursor.dispute.passage.unit.text)))
    return flow(
        button("↑", action="ArrowUp", data_repeat="", aria_label="previous span"),
        button("↓", action="ArrowDown", data_repeat="", aria_label="next span"),
        commands(keys),
        muted(f"Span {cursor.at + 1} of {len(cursor.candidates)}:"),
        tag("b", words, " ", chip(span.label)),
        muted(f"marked by {len(workers)} of {judgments}, {'' if chosen else 'not '}in the answer"),
    )


def polls(cursor: Cursor) -> Markup | None:
    """The place's polls that are disputed or decided, and the votes on the current one."""
    dispute, text = cursor.dispute, cursor.dispute.passage.unit.text

    def summary(number: int, poll: Poll) -> Markup:
        votes = len(poll.votes.get(poll.value, ())), sum(map(len, poll.votes.values()))
        return button(
            [tag("bdi", poll.describe(text)), ": ", tag("b", tag("bdi", in_words(poll.value)))],
            tag("small", " decided" if poll.decided else " {} of {}".format(*votes)),
            action=f"poll:{number}",
            aria_pressed=str(number == cursor.asking).lower(),
        )

    listed = [
        (number, poll)
        for number, poll in enumerate(dispute.polls)
        if number == cursor.asking or (dispute.asks(poll) and (poll.disputed or poll.decided))
    ]
    others = len(dispute.polls) - len(listed)
    votes = cursor.poll.votes.items() if cursor.poll else ()
    said = [[tag("b", tag("bdi", in_words(v))), f": {', '.join(who)}. "] for v, who in votes]
    advice = "Choose with a number below, or press ↑ for the spans."
    buttons = flow(
        button(tag("kbd", "v"), "Next value", action="v", data_repeat=""),
        starmap(summary, listed),
        muted(counted(others, "other values")) if others else None,
    )
    return join(buttons, cursor.poll and muted(said, advice)) if dispute.polls else None


def worker_buttons(workers: Mapping[str, str]) -> Markup:
    names = (
        button(tag("kbd", f"⇧{key}"), tag("bdi", name), action=key) for key, name in workers.items()
    )
    return flow(muted("Or answer the whole passage as"), names)


class QueueTable(Table):
    def __init__(self, go_to: Callable[[int], object]) -> None:
        super().__init__(6, on_select=lambda number: number == self._rank + 1 or go_to(number - 1))
        self._rank = 0

    def present(self, review: Review, rank: int) -> None:
        """Number the questions from 1, and select the one of this rank."""
        queue = review.queue.set_axis(review.queue.index + 1)
        cells = {
            **title_column(review.corpus),
            "text": lambda row: excerpt(
                review.corpus[row["id"]].text[row["start"] : row["end"] or None]
            ),
            **({} if review.sampling else columns("errors")),
            "done": lambda row: "✓" * row["done"],
        }
        self.update(queue.rename_axis("passage" if review.sampling else "question"), cells)
        self._rank = rank
        self.selected = rank + 1


class DecisionTable(Table):
    """The decisions, newest first. Its buttons give the actions `open:N` and `withdraw:N`."""

    def present(self, review: Review) -> None:
        def buttons(row: pd.Series) -> Markup:
            return join(
                button(title, action=f"{title.lower()}:{row.name}", class_="cl-link-button")
                for title in ("Open", "Withdraw")
            )

        history = review.history().rename(columns={"span": "text", "time": "time (UTC)"})
        cells = columns("time (UTC)", shown_as=lambda time: time[:16].replace("T", " "))
        cells |= title_column(review.corpus) | columns("action") | columns("text", shown_as=excerpt)
        self.update(history[::-1], cells | columns("places") | {"": buttons})
