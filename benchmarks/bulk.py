"""The F1 that 100 review decisions gain, with and without bulk decisions.

Gold stands in for the reviewer, who sees only the dispute on show and a preview's first rows.
"""

import argparse
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import crowdlab
from crowdlab import Corpus
from crowdlab.metrics import evaluate
from crowdlab.review import PhraseRule, Preview, Review, offers, recurring, recurring_labels
from crowdlab.review.passage import reaching
from crowdlab.review.rules import occurrences

DECISIONS = 100
ROWS_READ = 5  # of a preview, or of a phrase's places
WORTH_A_DECISION = 3  # places
LISTED = 30  # from the top of the recurring phrases, and of the recurring labels


class Manner(NamedTuple):
    """A reviewer reads some `rows` of a preview, and applies it if over a `share` are right."""

    takes_offers: bool = True
    states_rules: bool = True
    rows: int = ROWS_READ
    share: float = 1 / 2
    looks_count: bool = False  # whether a listed rule that is passed over costs a decision too


MANNERS = {
    "one by one": Manner(takes_offers=False, states_rules=False),
    "with offers": Manner(states_rules=False),
    "with rules and offers": Manner(),
    "the same, counting what is passed over": Manner(looks_count=True),
    "the same, asking for six right of the first eight rows": Manner(rows=8, share=2 / 3),
    "the same, reading no preview": Manner(rows=0),
}


class Reviewer:
    def __init__(self, corpus: Corpus, model: crowdlab.Aggregator, manner: Manner):
        self.corpus, self.manner = corpus, manner
        self.review = Review(corpus.without_gold(), model)
        self.tally: Counter[str] = Counter()

    @property
    def busy(self) -> bool:
        looks = self.manner.looks_count * self.tally["passed over"]
        return len(self.review.outcome.decisions) + looks < DECISIONS

    def right(self, position: int, place: tuple[int, int]) -> set[crowdlab.Span]:
        return set(reaching(self.corpus[position].gold.spans, place))

    def rule_on_phrases(self) -> None:
        for phrase in recurring(self.review).index[:LISTED]:
            seen = list(occurrences(self.review.corpus, phrase, match_case=True))[:ROWS_READ]
            labels = Counter(
                next((s.label for s in self.right(at, place) if s.ranges == (place,)), None)
                for at, place in seen
            )
            label = labels.most_common(1)[0][0]
            self.consider(Preview(self.review, PhraseRule(phrase, label)), looked=True)

    def rule_on_labels(self) -> None:
        listed = recurring_labels(self.review)[:LISTED]
        for rule in listed.loc[listed["places"] >= WORTH_A_DECISION, "rule"]:
            self.consider(Preview(self.review, rule), looked=True)

    def settle_disputes(self) -> None:
        self.review.refit()
        while self.busy:
            dispute = self.review.dispute(self.review.next_open())
            self.review.confirm(dispute, self.right(dispute.passage.position, dispute.place))
            if self.manner.takes_offers and self.busy:
                rules = [each.rules[0] for each in offers(self.review) if self.looks_right(each)]
                self.consider(Preview(self.review, *rules, proposals=True), looked=False)

    def looks_right(self, preview: Preview) -> bool:
        read = preview.changes[: self.manner.rows]
        right = sum(
            {*each.edit.spans} == self.right(each.position, each.edit.place) for each in read
        )
        return not read or right > self.manner.share * len(read)

    def consider(self, preview: Preview, looked: bool) -> None:
        if len(preview) < WORTH_A_DECISION or (looked and not self.looks_right(preview)):
            self.tally["passed over"] += looked
            return
        self.tally.update({"bulk decisions": 1, "places changed": preview.apply()})
        for change in preview.changes:
            right = self.right(change.position, change.edit.place)
            before, after = set(change.before) ^ right, set(change.edit.spans) ^ right
            self.tally["errors mended"] += len(before - after)
            self.tally["errors brought in"] += len(after - before)


def measure(corpus: Corpus) -> None:
    model = crowdlab.aggregator().fit(corpus.without_gold())
    consensus = model.predict(corpus)
    start = 100 * evaluate(consensus).f1
    errors = Counter(
        span.covered(unit.text).lower()
        for unit, answer in consensus
        for span in {*answer.spans} ^ {*unit.gold.spans}
    )
    recurrent = sum(count for count in errors.values() if count > WORTH_A_DECISION)
    print(
        f"{corpus.name}: F1 {start:.2f} before review; {recurrent:,} of {errors.total():,} errors "
        f"are in words that have more than {WORTH_A_DECISION}"
    )
    plain = None
    for name, manner in MANNERS.items():
        reviewer = Reviewer(corpus, model, manner)
        if manner.states_rules:
            reviewer.rule_on_phrases()
            reviewer.rule_on_labels()
        reviewer.settle_disputes()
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
        DECISIONS, LISTED = DECISIONS // 2, LISTED // 2
        ner = ner.select(p for p, unit in enumerate(ner) if unit.meta["split"] == "val")
        nemo = nemo[: len(nemo) // 2]
    measure(ner)
    measure(nemo)
