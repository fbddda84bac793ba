"""The one random order of texts, in which samples are drawn and models are asked."""

from collections import Counter
from hashlib import blake2b

from crowdlab.core.corpus import Corpus


def shuffled(corpus: Corpus, seed: int = 0) -> list[int]:
    """Every position. A text's place depends only on its words and the seed, not on its answers."""
    copies, lots = Counter[str](), []
    for unit in corpus:
        copies[unit.text] += 1  # a text that recurs must not come up many times in a row
        ticket = f"{seed} {copies[unit.text]} {unit.text}".encode(errors="surrogatepass")
        lots.append(blake2b(ticket, digest_size=8).digest())
    return sorted(range(len(lots)), key=lots.__getitem__)
