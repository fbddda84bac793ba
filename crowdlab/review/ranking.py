"""The order of a review's questions, from each candidate span's one learned probability."""

from collections import Counter

import numpy as np

ROUND = 10  # questions, after which the model learns
_RECURRENCE = 0.5  # the weight of a phrase's errors in other places
_SPREAD = 100 * ROUND  # the queue is ranked again long before a reviewer gets further


def rank(
    place: np.ndarray, phrase: np.ndarray, error: np.ndarray, places: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The places in the order in which to ask about them, and what each one's answer is worth.

    Candidate i lies in `place[i]`, has the words numbered `phrase[i]`, and is wrongly kept or left
    out with the probability `error[i]`. An answer is worth the errors to expect in its place, and
    more if its words are in doubt elsewhere. A model that learns only from its worst doubts is
    misled, so every second question is drawn at random, weighted by the square of its worth.
    """
    elsewhere = np.bincount(phrase, error)[phrase] - error
    gain = error * (1 + _RECURRENCE * np.log1p(elsewhere.clip(min=0)))
    worth = np.bincount(place, gain, places).round(9)
    lots = worth**2 / np.random.default_rng(seed).exponential(size=places)
    order = np.argsort(np.minimum(2 * _ranks(worth), 2 * _ranks(lots) + 1))

    topic, rising = -1 - np.arange(places), np.argsort(error, kind="stable")
    topic[place[rising]] = phrase[rising]  # the last one stays: that of the likeliest error
    head = order[: min(_SPREAD, np.count_nonzero(worth))]
    order[: len(head)] = head[np.argsort(_rounds(topic[head]), kind="stable")]
    return order, worth


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(-values, kind="stable").argsort()


def _rounds(topics: np.ndarray) -> list[int]:
    """For each question the first round that has room, and is later than its topic's last. Until
    the model has learned, a second answer about the same words would tell it little."""
    sizes, last, rounds = Counter[int](), dict[int, int](), []
    for topic in topics.tolist():
        turn = last.get(topic, -1) + 1
        while sizes[turn] == ROUND:
            turn += 1
        sizes[turn] += 1
        last[topic] = turn
        rounds.append(turn)
    return rounds
