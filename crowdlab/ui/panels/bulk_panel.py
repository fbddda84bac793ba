"""Bulk decisions: a rule's preview, the offers that follow a decision, and the form for rules."""

from collections.abc import Callable

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup

from crowdlab.core.errors import InputError, counted
from crowdlab.review import EdgeRule, PhraseRule, Preview, Review, offers, recurring
from crowdlab.review.bulk import recurring_labels
from crowdlab.review.decisions import BULK
from crowdlab.review.rules import Rule, SameCorrection
from crowdlab.ui.kit.controls import choice, offer, reveal, row, sized, tick
from crowdlab.ui.kit.html import Html, Submit
from crowdlab.ui.kit.markup import button, flow, muted, note, tag, toggle
from crowdlab.ui.kit.table import Table, columns
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.passage_view import title_column
from crowdlab.workspace import Workspace

_PHRASE_COLUMNS = ("places", "answer", "votes", "doubt")
_IS = "is a span with the label"
_KINDS: dict[str, Callable[[str, str | None, bool], Rule]] = {
    _IS: PhraseRule,
    "is no span": lambda words, _, case: PhraseRule(words, None, case),
    "is left out at a span's start": lambda words, label, _: EdgeRule(words, "start", label),
    "is left out at a span's end": lambda words, label, _: EdgeRule(words, "end", label),
    "joins the span after it": lambda words, label, _: EdgeRule(words, "start", label, True),
    "joins the span before it": lambda words, label, _: EdgeRule(words, "end", label, True),
}


class PreviewBox(widgets.VBox):
    """Every place that would change, each of which can be skipped, and the button that applies
    the rest. `applied` is then told, in words, what was done."""

    def __init__(self, panel: Panel, applied: Callable[[str], object]) -> None:
        self.head, self.table = Html(on_action=panel.guard(self._act)), Table(rows=8)
        super().__init__([self.head, self.table])
        self._panel, self._applied, self._serial = panel, applied, 0
        self.table.on_action(lambda action: "skip:" in action and panel.guard(self._act)(action))
        self.present(None)

    def present(self, preview: Preview | None) -> None:
        self.preview, self.skipped = preview, set[int]()
        self._serial += 1
        self.head.subject = self.table.subject = str(self._serial)
        reveal(self, preview is not None)
        if preview is not None:
            frame = preview.to_frame()
            self.table.update(frame[:0])  # back to the first page
            self._draw(preview, frame)

    def _act(self, action: str) -> None:
        if (preview := self.preview) is None or action == "close":
            self.present(None)
        elif action == "apply":
            changed = preview.apply(self.skipped)
            self.present(None)
            self._applied(
                f"Changed {counted(changed, 'places')} as one decision: {preview.subject}."
            )
        else:
            self.skipped ^= {int(action.removeprefix("skip:"))}
            self._draw(preview, self.table.frame)

    def _draw(self, preview: Preview, frame: pd.DataFrame) -> None:
        def skip(row: pd.Series) -> Markup:
            title = "Skipped; put back" if row.name in self.skipped else "Skip"
            return button(title, action=f"skip:{row.name}", class_="cl-link-button")

        def in_context(row: pd.Series) -> Markup:
            new = tag("s" if row.name in self.skipped else "b", row["becomes"])
            left, right = (tag("span", row[side], class_="cl-muted") for side in ("left", "right"))
            return tag("div", left, new, right, dir="auto")

        cells = title_column(self._panel.snapshot.corpus)
        cells |= columns("now", shown_as=lambda now: tag("bdi", now))
        cells |= {"becomes": in_context, "support": lambda r: f"{r['support']} of {r['workers']}"}
        self.table.update(frame, {"": skip} | cells)
        reveal(self.table, len(preview))
        count = len(preview) - len(self.skipped)
        title = f"Change {counted(count, 'places')}" if count else "Settle those that agree"
        self.head.show(
            tag("p", str(preview)),
            flow(
                button(title, action="apply", class_="cl-primary")
                if count or preview.obeying
                else None,
                button("Cancel", action="close"),
                muted("Support is how many workers answered so. The least supported come first.")
                if len(preview)
                else None,
            ),
        )


class Offers(widgets.VBox):
    """Under the review desk: "the same for N others", for the latest corrections."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self.bar, self.box = panel, Html(), PreviewBox(panel, self._applied)
        super().__init__([self.bar, self.box])
        self.bar.on_action(panel.guard(self._choose))
        self._outcome: object = None

    def follow(self, review: Review) -> None:
        if review.outcome is not self._outcome:
            self._review, self._offers = review, offers(review)
            self._outcome, self._chosen = review.outcome, set[int]()
            self.bar.subject = str([each.subject for each in self._offers])
            if self.box.preview is not None:
                self.box.present(None)
            self._draw()

    def _choose(self, action: str) -> None:
        if self.box.preview is None:
            self._chosen = set()
        self._chosen = self._same() if action == "same" else self._chosen ^ {int(action)}
        rules = [rule for number in sorted(self._chosen) for rule in self._offers[number].rules]
        self.box.present(Preview(self._review, *rules, proposals=True) if rules else None)
        self._draw()

    def _same(self) -> set[int]:
        return {n for n, each in enumerate(self._offers) if type(each.rules[0]) is SameCorrection}

    def _applied(self, words: str) -> None:
        self._panel.work.notice()
        self._panel.status.say(words, " Undo withdraws all of it.")

    def _draw(self) -> None:
        if not self._offers:
            self.bar.show()
            return
        others = sum(len(self._offers[number]) for number in self._same())
        chips = (
            toggle(
                [tag("bdi", each.subject), tag("small", f" {len(each):,}")],
                action=number,
                on=number in self._chosen,
            )
            for number, each in enumerate(self._offers)
        )
        same = button(f"The same for {counted(others, 'others')}…", action="same")
        self.bar.show(note(flow(same if others else None, muted("Preview one correction:"), chips)))


class RulesPanel(Panel):
    """The phrases and labels that are disputed again and again, and a form for a rule."""

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self.phrases = Table(rows=6, on_select=self.guard(self._pick))
        self.labels = Table(rows=4, on_select=self.guard(self._relabel))
        self.words = widgets.Text(placeholder="Words", **sized("", "220px"))
        self.kind = widgets.Dropdown(options=list(_KINDS), **sized(""))
        self.label, self.match_case = choice("Label"), tick("Match case", True)
        self.submit = Submit("Preview", self.words, self.guard(self.preview))
        self.last = Html(on_action=self.guard(self._undo))
        self.box = PreviewBox(self, self._applied)
        form = row(self.words, self.kind, self.label, self.match_case, self.submit)
        self.on_change(lambda: self.box.present(None), self.kind, self.label, self.match_case)
        form.add_class("cl-form")
        self.assemble(self.phrases, form, self.labels, self.status, self.box, self.last)

    @property
    def selection(self) -> pd.DataFrame:
        """The places that the preview would change, without the skipped ones."""
        preview = self.box.preview
        if preview is None:
            return pd.DataFrame(columns=Preview.COLUMNS)
        return preview.to_frame().drop(self.box.skipped)

    def reset(self) -> None:
        self.words.value, self.phrases.selected = "", None
        self.box.present(None)

    def refresh(self) -> None:
        with self.status.working("Finding the disputes that recur") as progress:
            self.snapshot.untaught(progress=progress)
            self.review = self.snapshot.review()
            self.phrases.update(recurring(self.review), columns(*_PHRASE_COLUMNS))
        offer(self.label, self.snapshot.corpus.labels)
        self.labels.update(recurring_labels(self.review), columns("places", "doubt"))
        reveal(self.labels, len(self.labels.frame))
        if (shown := self.box.preview) is not None:
            now = Preview(self.review, *shown.rules)
            self.box.present(now if now.changes != shown.changes else shown)
        bulk = [
            (n, each) for n, each in self.snapshot.outcome.decisions.items() if each.action == BULK
        ]
        self.last.show(
            flow(muted("Your last bulk decision: ", each.subject), button("Undo it", action=number))
            for number, each in bulk[-1:]
        )

    def preview(self) -> None:
        self.box.present(None)
        if self.kind.value == _IS and self.label.value is None:
            raise InputError("Choose the label that these words should have.")
        words = self.words.value.strip()
        rule = _KINDS[self.kind.value](words, self.label.value, self.match_case.value)
        self.box.present(Preview(self.review, rule))

    def _pick(self, phrase: str | None) -> None:
        self.words.value = phrase or ""
        label = self.phrases.frame["label"].get(phrase)
        if self.kind.value == _IS and pd.notna(label):
            self.label.value = label
        self.box.present(None)

    def _applied(self, words: str) -> None:
        self.update()
        self.status.say(words)

    def _relabel(self, subject: str | None) -> None:
        if subject is not None:
            self.box.present(Preview(self.review, self.labels.frame.at[subject, "rule"]))
            self.labels.selected = None  # so that the same row can be clicked again

    def _undo(self, number: str) -> None:
        said = self.review.describe_undo(int(number))
        self.review.undo(int(number))
        self.update()
        self.status.say(said, kind="plain")
