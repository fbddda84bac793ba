"""The F1 that 100 review decisions gain, with and without bulk decisions.

Gold stands in for the reviewer, who sees only the dispute on show and a preview's first rows.
"""

import argparse
import os
from collections import Counter
from pathlib import Path

import crowdlab
from crowdlab import Corpus
from crowdlab.metrics import evaluate
from crowdlab.review import PhraseRule, Preview, Review, offers, recurring
from crowdlab.review.passage import reaching
from crowdlab.review.rules import occurrences

DECISIONS = 100
ROWS_READ = 5  # of a preview
WORTH_A_DECISION = 3  # places
PHRASES = 30  # from the top of the recurring ones


class Reviewer:
    """With `wary`, a bulk decision is made only if most of the rows read are right. With
    `looks_count`, a phrase or preview that is looked at and passed over costs a decision too."""

    def __init__(self, corpus: Corpus, model: crowdlab.Aggregator, wary: bool, looks_count: bool):
        self.corpus, self.wary, self.looks_count = corpus, wary, looks_count
        self.review = Review(corpus.without_gold(), model)
        self.tally: Counter[str] = Counter()

    @property
    def busy(self) -> bool:
        spent = (
            len(self.review.outcome.decisions)
            + self.looks_count * self.tally["phrases passed over"]
        )
        return spent < DECISIONS

    def right(self, position: int, place: tuple[int, int]) -> set[crowdlab.Span]:
        return set(reaching(self.corpus[position].gold.spans, place))

    def rule_on_phrases(self) -> None:
        for phrase in recurring(self.review).index[:PHRASES]:
            seen = list(occurrences(self.review.corpus, phrase, match_case=True))[:ROWS_READ]
            labels = Counter(
                next((s.label for s in self.right(at, place) if s.ranges == (place,)), None)
                for at, place in seen
            )
            label = labels.most_common(1)[0][0]
            self.consider(Preview(self.review, PhraseRule(phrase, label)), looked=True)

    def settle_disputes(self, bulk: bool) -> None:
        self.review.refit()
        while self.busy:
            dispute = self.review.dispute(self.review.next_open())
            passage = dispute.passage
            self.review.confirm(dispute, self.right(passage.position, (passage.start, passage.end)))
            if bulk and self.busy:
                rules = [each.rules[0] for each in offers(self.review) if self.looks_right(each)]
                self.consider(Preview(self.review, *rules), looked=False)

    def looks_right(self, preview: Preview) -> bool:
        read = preview.changes[:ROWS_READ]
        right = sum(
            {*each.edit.spans} == self.right(each.position, each.edit.place) for each in read
        )
        return not self.wary or 2 * right > len(read)

    def consider(self, preview: Preview, looked: bool) -> None:
        if len(preview) < WORTH_A_DECISION or (looked and not self.looks_right(preview)):
            self.tally["phrases passed over"] += looked
            return
        self.tally.update({"bulk decisions": 1, "places changed": preview.apply()})
        for change in preview.changes:
            right = self.right(change.position, change.edit.place)
            before, after = set(change.before) ^ right, set(change.edit.spans) ^ right
            self.tally["errors mended"] += len(before - after)
            self.tally["errors brought in"] += len(after - before)


def measure(corpus: Corpus) -> None:
    model = crowdlab.aggregator().fit(corpus.without_gold())
    start = 100 * evaluate(model.predict(corpus)).f1
    print(f"{corpus.name}: F1 {start:.2f} before review")
    plain = None
    for name, bulk, phrases, wary, looks_count in [
        ("one by one", False, False, True, False),
        ("with offers", True, False, True, False),
        ("with rules and offers", True, True, True, False),
        ("the same, counting what is passed over", True, True, True, True),
        ("the same, reading no preview", True, True, False, False),
    ]:
        reviewer = Reviewer(corpus, model, wary, looks_count)
        if phrases:
            reviewer.rule_on_phrases()
        reviewer.settle_disputes(bulk)
        gain = 100 * evaluate(reviewer.review.final(), corpus.gold).f1 - start
        plain = plain or gain
        tally = "".join(f"; {count} {what}" for what, count in sorted(reviewer.tally.items()))
        print(f"  {name}: {gain:+.2f} F1, {gain / plain:.2f} times{tally}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--val", action="store_true", help="the halves for choosing settings")
    val = parser.parse_args().val
    ner = crowdlab.read("ner")
    nemo = crowdlab.read(Path(os.environ["CROWDLAB_DATA"], "crowds", "nemo.jsonl"))
    if val:
        DECISIONS, PHRASES = DECISIONS // 2, PHRASES // 2
        ner = ner.select(p for p, unit in enumerate(ner) if unit.meta["split"] == "val")
        nemo = nemo[: len(nemo) // 2]
    measure(ner)
    measure(nemo)
