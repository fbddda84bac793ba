"""A corpus as flat arrays of words and tags, cut into passages that a tagger reads at once."""

from dataclasses import dataclass

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.records import Unit
from crowdlab.core.tags import TagSet, find_runs
from crowdlab.core.text import offsets, ragged, split_sentences, unit_of
from crowdlab.inference.packing import Votes

LONGEST = 128
"""The most tokens in a passage; a longer sentence is cut into equal parts."""
LONGEST_GIVEN = 64
"""Up to this many tokens, a unit that came tokenised is taken to be one sentence."""


@dataclass(frozen=True, eq=False)
class Passages:
    """Passage p is the token rows `bounds[p]:bounds[p + 1]` of the corpus, and is never empty."""

    words: list[str]  # each distinct word once
    word: np.ndarray  # for each token, its place in `words`
    bounds: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus) -> "Passages":
        places: dict[str, int] = {}
        word: list[int] = []
        lengths: list[int] = []
        for position, unit in enumerate(corpus):
            word += [places.setdefault(each, len(places)) for each in corpus.words(position)]
            lengths += _passage_lengths(unit, corpus.tokens[position])
        return cls(list(places), np.array(word, np.int64), offsets(lengths))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def rows(self, chosen: np.ndarray) -> np.ndarray:
        """The token rows of the chosen passages, end to end."""
        return ragged(self.bounds[chosen], self.bounds[chosen + 1] - self.bounds[chosen])

    def batches(self, tokens: int, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        return group_by_length(self.lengths, tokens, rng)


def group_by_length(
    lengths: np.ndarray, size: int, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Groups of the places of like lengths, which add up to about `size` each; `rng` shuffles."""
    order = np.arange(len(lengths)) if rng is None else rng.permutation(len(lengths))
    order = order[np.argsort(lengths[order], kind="stable")]
    group = offsets(lengths[order])[:-1] // size
    groups = np.split(order, np.flatnonzero(np.diff(group)) + 1) if len(lengths) else []
    return groups if rng is None else [groups[i] for i in rng.permutation(len(groups))]


@dataclass(frozen=True, eq=False)
class Answers:
    """Each judgment's valid BIO tags on each passage, grouped by passage."""

    passage: np.ndarray
    worker: np.ndarray  # a place in the list of workers, or one past its end for anyone else
    bounds: np.ndarray  # answer a has the entries bounds[a]:bounds[a + 1] of `tags` and `rows`
    tags: np.ndarray
    rows: np.ndarray  # the token that each tag is for

    @classmethod
    def of(
        cls, corpus: Corpus, passages: Passages, tagset: TagSet, workers: tuple[str, ...] = ()
    ) -> "Answers":
        votes = Votes.of(corpus, tagset, {name: place for place, name in enumerate(workers)})
        counts = np.bincount(votes.unit, minlength=len(corpus))
        origin = votes.bounds[:-1] - votes.first_token  # plus a token's row, the judgment's vote
        home = unit_of(passages.bounds[:-1], corpus.tokens.bounds)
        judgment = ragged(offsets(counts)[home], counts[home])
        passage = np.repeat(np.arange(len(passages)), counts[home])
        lengths, rows = passages.lengths[passage], passages.rows(passage)
        tags = votes.tags[origin[judgment].repeat(lengths) + rows].astype(np.int16)
        bounds = offsets(lengths)
        first = tags[bounds[:-1]]
        tags[bounds[:-1]] -= (first > 0) & (first % 2 == 0)  # a span cut in two begins again
        return cls(passage, votes.worker[judgment].astype(np.int64), bounds, tags, rows)

    def __len__(self) -> int:
        return len(self.passage)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def previous(self) -> np.ndarray:
        """The tag before each tag; an answer starts as if after O."""
        previous = np.roll(self.tags, 1)
        previous[self.bounds[:-1]] = 0
        return previous

    def select(self, chosen: np.ndarray) -> "Answers":
        """The answers on the chosen passages; `passage` and `rows` count within that choice."""
        low, high = self.passage.searchsorted(chosen), self.passage.searchsorted(chosen, "right")
        kept, passage = ragged(low, high - low), np.repeat(np.arange(len(chosen)), high - low)
        lengths = self.bounds[kept + 1] - self.bounds[kept]
        starts = offsets(self.bounds[low + 1] - self.bounds[low])
        tags = self.tags[ragged(self.bounds[kept], lengths)]
        rows = ragged(starts[passage], lengths)
        return Answers(passage, self.worker[kept], offsets(lengths), tags, rows)

    def matches(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two sides of each answer's exact-span F1 against a tag for each token.

        They are twice the spans in common, and the spans of both together.
        """
        ours, theirs = (find_runs(tags, self.bounds) for tags in (self.tags, predicted[self.rows]))
        _, here, there = np.intersect1d(ours[0], theirs[0], assume_unique=True, return_indices=True)
        same = (ours[1][here] == theirs[1][there]) & (ours[2][here] == theirs[2][there])

        def count(starts: np.ndarray) -> np.ndarray:
            return np.diff(starts.searchsorted(self.bounds))

        return 2 * count(ours[0][here][same]), count(ours[0]) + count(theirs[0])

    def f1(self, predicted: np.ndarray) -> float:
        common, total = self.matches(predicted)
        return float(common.sum() / max(total.sum(), 1))


def _passage_lengths(unit: Unit, tokens: np.ndarray) -> list[int]:
    cuts = [0, len(tokens)]
    if unit.tokens is None or len(tokens) > LONGEST_GIVEN:
        starts = [start for start, _ in split_sentences(unit.text)]
        cuts += tokens[:, 0].searchsorted(starts).tolist()
    lengths = []
    for sentence in np.diff(sorted(set(cuts))).tolist():
        parts = -(-sentence // LONGEST)
        lengths += [(sentence + part) // parts for part in range(parts)]
    return lengths


IMAGINED_SPANS = 20


def agreement(answers: Answers, tags: np.ndarray, n_workers: int) -> np.ndarray:
    """Each worker's span F1 against `tags`, and last that of a newcomer.

    Everyone starts with some spans of the crowd's average quality, so that a worker who did
    little is neither perfect nor worthless.
    """
    common, total = (
        np.bincount(answers.worker, side, n_workers + 1) for side in answers.matches(tags)
    )
    average = (common.sum() + 1) / (total.sum() + 2)
    return (common + IMAGINED_SPANS * average) / (total + IMAGINED_SPANS)
