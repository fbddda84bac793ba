"""How often real spans, reduced to quotes, go back to their places, and how fast.

python benchmarks/quotes.py nemo.jsonl oei-dev.jsonl climate-llm.jsonl ebm-interventions.jsonl
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable

import crowdlab
from crowdlab.core.align import FITS, Quote, align


def accuracy(corpus: crowdlab.Corpus, shuffled: bool) -> str:
    right, fits, rng = 0, Counter[str](), random.Random(0)
    for unit in corpus:
        for judgment in unit.judgments:
            spans = sorted(judgment.spans)
            if shuffled:
                rng.shuffle(spans)
            places = align(unit.text, [Quote(s.covered(unit.text), s.label) for s in spans])
            pairs = zip(places, spans, strict=True)
            right += len({crowdlab.Span(p.start, p.end, s.label) for p, s in pairs} & set(spans))
            fits.update(place.fit for place in places)
    shares = ", ".join(f"{fits[fit] / fits.total():.1%} {fit}" for fit in FITS)
    return f"{right / fits.total():.2%} of {fits.total():,} in place ({shares})"


def speed() -> None:
    """1,000 quotes in 100,000 characters, beside a plain search for each that checks nothing."""
    rng = random.Random(0)
    text = " ".join(unit.text for unit in crowdlab.read("conll-testa"))[:100_000]
    words = text.split()
    starts = sorted(rng.sample(range(len(words) - 3), 1000))
    exact = [" ".join(words[start : start + rng.randint(1, 3)]) for start in starts]
    changes: list[Callable[[str], str]] = [str] * 7
    changes += [str.upper, lambda quote: quote[:2] + quote[3:], lambda quote: quote[::-1] + "zq"]
    lists = {
        "exact, in order": exact,
        "exact, shuffled": rng.sample(exact, len(exact)),
        "a tenth each in capitals, misspelt and absent": [rng.choice(changes)(q) for q in exact],
        "the commonest word": ["the"] * 1000,
    }
    for name, quotes in lists.items():
        started = time.process_time()
        align(text, [Quote(quote) for quote in quotes])
        ours = time.process_time() - started
        sum(map(text.count, quotes))
        plain = time.process_time() - started - ours
        print(f"{name}: {ours:.2f} s, {ours / plain:.1f} times a plain count")


if __name__ == "__main__":
    for corpus in map(crowdlab.read, sys.argv[1:]):
        print(f"{corpus.name}, in order: {accuracy(corpus, False)}")
        print(f"{corpus.name}, shuffled: {accuracy(corpus, True)}")
    speed()
