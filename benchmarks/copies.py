"""How often a planted copy of a fifth of one annotator's work is found, and what else is.

python benchmarks/copies.py ner nemo.jsonl nemo-pilot.jsonl
"""

import random
import sys
from collections import Counter
from dataclasses import replace

import crowdlab
from crowdlab.workers.stretches import copied_stretches

TRIALS, BUSIEST = 10, 10


def plant(corpus: crowdlab.Corpus, rng: random.Random) -> tuple[crowdlab.Corpus, set[str]]:
    """A busy annotator hands in a partner's answers, on a run of as many units as a fifth of
    their own work, or on all that the two share if those are fewer."""
    panels = [{judgment.worker for judgment in unit.judgments} for unit in corpus]
    done = Counter(worker for panel in panels for worker in panel)
    copier, units = rng.choice(done.most_common(BUSIEST))
    partners = Counter(w for panel in panels if copier in panel for w in sorted(panel - {copier}))
    source = rng.choice(
        [w for w, n in partners.items() if n >= units // 5] or [max(partners, key=partners.get)]
    )
    shared = [position for position, panel in enumerate(panels) if {copier, source} <= panel]
    start = rng.randint(0, max(0, len(shared) - units // 5))
    changed = list(corpus)
    for position in shared[start : start + units // 5]:
        answers = {judgment.worker: judgment for judgment in corpus[position].judgments}
        answers[copier] = replace(answers[source], worker=copier)
        changed[position] = replace(corpus[position], judgments=tuple(answers.values()))
    return crowdlab.Corpus(changed), {copier, source}


if __name__ == "__main__":
    for corpus in map(crowdlab.read, sys.argv[1:]):
        unplanted, found, rng = copied_stretches(corpus), 0, random.Random(0)
        for _ in range(TRIALS):
            planted, pair = plant(corpus, rng)
            found += any(
                {row.worker, row.other} == pair for row in copied_stretches(planted).itertuples()
            )
        print(f"{corpus.name}: {found} of {TRIALS} found; {len(unplanted)} without a planted copy")
        for reason in unplanted["reason"][:3]:
            print(" ", reason)
