"""One kind of disagreement about one label: who stands out, and what remains without them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from crowdlab.core.flat import FlatJudgments
from crowdlab.metrics.bootstrap import wilson
from crowdlab.metrics.places import BLANK, Cells
from crowdlab.metrics.rounds import recent

THEIRS, OWN, OTHERS = range(3)
"""Who gave the label: a peer and not this annotator, they and not a peer, or one of two peers."""

_FLOORS = {"wrong label": 0.1, "boundary": 0.15, "missed": 0.2}  # careful people's slips stay below
_LOWEST_FLOOR, _HIGHEST_FLOOR = 0.01, 0.4
_PANEL = 5  # annotators, among whom a split can be told from a slip
_MINORITY, _SPLIT = 0.28, 0.45  # such a minority makes this share of the pairs differ
_ODDS, _MARGIN = 3, 0.08  # by which a habit exceeds the usual rate
_ENOUGH = 4  # differences, to show a problem
_ALL = slice(None)
_MANY = 1 / 3  # of the annotators: a habit that more have is the guideline's


class Problem(NamedTuple):
    """A habit, or without a `worker` a gap. `counts` is [(differing, compared), one of `cells`]."""

    topic: "Topic"
    worker: int | None
    side: int
    cells: np.ndarray | slice
    counts: np.ndarray
    is_recent: np.ndarray
    is_current: bool
    usual: float = np.nan


class Topic:
    """Where one annotator gave `label`, another gave `other`: a label, BLANK, or the same label
    with other edges. Labels are compared among those who marked, and edges among those with
    `label`. `rounds` has the round of each text, in rising order.
    """

    def __init__(
        self, cells: Cells, flat: FlatJudgments, rounds: np.ndarray, label: int, other: int
    ) -> None:
        self.label, self.other, self._flat, self._rounds = label, other, flat, rounds
        self.kind = {BLANK: "missed", label: "boundary"}.get(other, "wrong label")
        wanted = cells.answer == label if other == label else cells.answer != BLANK
        self.cells = cells if other == BLANK else Cells(*(each[wanted] for each in cells))
        self._worker, self._text = flat.worker[self.cells.judgment], flat.unit[self.cells.judgment]
        self.counts = self._count([])
        # The share of each cell's peers in the text that this topic compares it with.
        size = np.bincount(cells.place)[self.cells.place]
        self._share = (np.bincount(self.cells.place)[self.cells.place] - 1) / (size - 1).clip(1)
        is_latest = rounds[self._text] == rounds[-1]
        self._periods = [np.ones_like(is_latest), *[~is_latest, is_latest] * bool(rounds[-1])]
        # Habits are sought in all the work, and with rounds before and in the latest too.
        self.habits = [self._find_habits(each) for each in self._periods]

    def attribute(self, mirror: "Topic | None" = None) -> tuple[list[Problem], np.ndarray]:
        """The problems, and [(the guideline's, personal, scattered), round]: the marks that a peer
        differs from. A `mirror` has the two labels the other way round, and may show more habits.
        """
        both = [self, mirror] if mirror else [self]
        outsiders = [worker for topic in both for found in topic.habits for worker in found]
        rest, shared = self._without(outsiders)
        found = [*self._judge_habits(rest, shared)]
        if mirror and any(mirror.habits):
            found += mirror._judge_habits(*mirror._without(outsiders))
        habits = {each.worker: each for each in sorted(found, key=lambda e: e.side == THEIRS)}
        problems, floor = list(habits.values()), _FLOORS[self.kind]
        if mirror:  # slips from a common label are many beside a rare one
            use, own = (topic.counts[THEIRS, 1].sum() for topic in (mirror, self))
            floor = min(floor * np.sqrt(max(use / own, 1)), _HIGHEST_FLOOR)
        splits, by_chance = self._at_splits(shared, outsiders)
        for counts, bar in ((shared, floor), (splits, max(_ODDS * by_chance, _LOWEST_FLOOR))):
            if any(_shows(counts @ period, bar) for period in self._periods):
                is_recent = self._text >= self._since(counts, _ALL, np.unique(self._flat.unit))
                is_current = _goes_on(counts, is_recent, bar)
                problems.append(Problem(self, None, THEIRS, _ALL, counts, is_recent, is_current))
                break

        differing, compared = self.by_round(self.counts[THEIRS] * self._share)
        usual, split = np.nan_to_num([rate(self.by_round(each)) for each in (shared, splits)])
        split = (split - by_chance).clip(0)
        left = np.minimum(usual * compared, differing) if outsiders else differing
        gap = left * np.where((counts is shared) & (usual > floor), 1, split / usual.clip(1e-9))
        return problems, np.array([gap, differing - left, left - gap]) * (2 if mirror else 1)

    def by_round(self, counts: np.ndarray, cells: np.ndarray | slice = _ALL) -> np.ndarray:
        return _sum_by(self._rounds[self._text[cells]], counts, self._rounds[-1] + 1)

    def _count(self, outsiders: list[int]) -> np.ndarray:
        """[side, (differing, compared), cell]. A cell's peers are the others at its place, less
        the outsiders. Together they count as one comparison, however many they are."""
        place, is_peer = self.cells.place, ~np.isin(self._worker, outsiders)

        def among(group: np.ndarray, values: np.ndarray | int) -> np.ndarray:
            own = values * is_peer
            return np.bincount(group, own)[group] - own

        gives, differs = self.cells.answer == self.label, self.cells.answer == self.other
        givers, peers, counts = among(place, gives), among(place, 1), np.empty((3, 2, len(place)))
        if self.kind == "boundary":
            _, same = np.unique((place << 32) + self.cells.edges, return_inverse=True)
            counts[THEIRS] = counts[OWN] = peers - among(same, 1), peers
        else:
            counts[THEIRS] = differs * givers, givers
            counts[OWN] = gives * among(place, differs), gives * peers
        counts[OTHERS] = [among(place, each) for each in counts[THEIRS]] - counts[OWN] * is_peer
        return counts / peers.clip(1)

    def _find_habits(self, period: np.ndarray) -> dict[int, int | None]:
        """Those who stand out from their peers, each with the side on which they do.

        Habits raise the others' rates, and hide each other. So whoever is above the usual rate is
        set aside first, and everyone is then tested against the rest. Those who were only
        set aside have no side: they are not named, but the guideline is not blamed for them.
        """
        excess, tested = self._excess(self.counts * period, [], lambda usual: usual + _MARGIN)
        found = dict.fromkeys(np.flatnonzero(excess.max(axis=0) > 0).tolist())
        if found:
            excess, _ = self._excess(self._count([*found]) * period, [*found], _bar)
            clear = np.flatnonzero(excess.max(axis=0) > 0).tolist()
            found |= {worker: int(excess[:, worker].argmax()) for worker in clear}
        if len(found) > (most := max(1, _MANY * tested)):
            found = {**_named([found])}
        return found if len(found) <= most else {}

    def _excess(
        self, counts: np.ndarray, outsiders: list[int], bar: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, int]:
        """[side, worker]: how far a rate surely passes the `bar` of the peers' rate, in the same
        texts or in all. Also how many workers had the trials to show that."""
        sums = _sum_by(self._worker, counts, len(self._flat.workers))
        is_peer = ~np.isin(range(sums.shape[-1]), outsiders)
        rest = (sums[THEIRS] @ is_peer)[:, None] - (sums[THEIRS] + sums[OWN]) * is_peer
        usual = np.fmax(rate(sums[OTHERS], _ENOUGH), rate(rest, _ENOUGH))
        differing, compared = sums[:OTHERS].swapaxes(0, 1)
        excess = np.nan_to_num(wilson(differing, compared)[0] - bar(usual)) * (differing >= _ENOUGH)
        return excess, int((compared.max(axis=0) >= _ENOUGH).sum())

    def _judge_habits(self, rest: np.ndarray, shared: np.ndarray) -> Iterator[Problem]:
        by_text = _sum_by(self._text, shared, len(self._rounds))
        for worker, side in _named(self.habits).items():
            own = np.flatnonzero(self._worker == worker)
            counts, nearby = rest[..., own][[side, OTHERS]]
            since = self._since(counts, own, self._flat.unit[self._flat.worker == worker])
            is_recent = self._text[own] >= since
            usual = np.fmax(rate(nearby @ is_recent, _ENOUGH), rate(by_text[:, since:].sum(axis=1)))
            usual = rate(by_text.sum(axis=1)) if np.isnan(usual) else usual
            is_current = _goes_on(counts, is_recent, _bar(usual))
            if counts[0].sum() >= _ENOUGH:
                yield Problem(self, worker, side, own, counts, is_recent, is_current, float(usual))

    def _without(self, outsiders: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The counts against the rest, and those among the rest. There a place counts as two
        comparisons at most, since many annotators of it say little more about the guideline."""
        counts, place = self._count(outsiders) if outsiders else self.counts, self.cells.place
        weight = ~np.isin(self._worker, outsiders) * 2 / np.bincount(place)[place]
        return counts, counts[THEIRS] * weight

    def _at_splits(self, shared: np.ndarray, outsiders: list[int]) -> tuple[np.ndarray, float]:
        """The differences at places that split the annotators, and their rate by chance.

        Slips are independent, so they seldom meet at one place, as a rare but unclear case does.
        """
        place, twice = self.cells.place, 2 if self.kind == "boundary" else 1
        size = np.bincount(place, ~np.isin(self._worker, outsiders)).astype(int)
        unlike = np.bincount(place, shared[0]) / twice  # the share of the pairs that differ
        is_panel = (size >= _PANEL) & (np.bincount(place, shared[1]) > 0)
        is_split = is_panel & (unlike >= _SPLIT)
        slips = unlike[is_panel].sum() / 2 / max(is_panel.sum(), 1)
        by_chance = bdtrc(np.ceil(_MINORITY * size[is_panel]) - 1, size[is_panel], slips).sum()
        splits = np.stack([shared[0] * is_split[place], shared[1]])
        return splits, by_chance * twice / 2 / max(shared[1].sum(), 1)

    def _since(self, counts: np.ndarray, cells: np.ndarray | slice, judged: np.ndarray) -> int:
        """The first recent one of the `judged` texts, or failing that of their later half."""
        faults, trials = _sum_by(self._text[cells], counts, len(self._rounds))[:, judged]
        return int(judged[recent(faults, trials, self._rounds[judged]) or len(judged) // 2])


def _named(found: Sequence[dict[int, int | None]]) -> dict[int, int]:
    return {worker: side for each in found for worker, side in each.items() if side is not None}


def _shows(counts: np.ndarray, bar: float | np.ndarray) -> bool:
    return bool(counts[0] >= _ENOUGH and wilson(*counts)[0] > bar)


def _goes_on(counts: np.ndarray, is_recent: np.ndarray, bar: float | np.ndarray) -> bool:
    """Whether the recent work shows a problem by itself, or has not halved its rate."""
    now, before = counts @ is_recent, counts @ ~is_recent
    lasts = now[0] >= _ENOUGH / 2 and rate(now) > np.fmax(bar, rate(before) / 2)
    return bool(lasts) or _shows(now, bar)


def compare_labels(topics: Sequence[Topic], annotators: int) -> None:
    """Where most annotators confuse some labels in a way of their own, the labels are unclear.
    And a few who are careless with one label are set aside for all, where less data shows it."""
    for kind in _FLOORS:
        for period in zip(*(each.habits for each in topics if each.kind == kind), strict=True):
            suspects = {worker: None for habits in period for worker in habits}
            is_common = len(_named(period)) >= max(3, annotators / 2)
            for habits in period:
                if kind == "wrong label" and is_common:
                    habits.clear()
                elif kind != "wrong label" and len(suspects) <= _MANY * annotators:
                    habits |= suspects | habits


def rate(counts: np.ndarray, least: float = 1e-6) -> np.ndarray:
    return counts[0] / np.where(counts[1] >= least, counts[1], np.nan)


def _bar(usual: np.ndarray) -> np.ndarray:
    return np.maximum(_ODDS * usual / (1 + (_ODDS - 1) * usual), usual + _MARGIN)


def _sum_by(group: np.ndarray, counts: np.ndarray, groups: int) -> np.ndarray:
    return np.apply_along_axis(lambda row: np.bincount(group, row, groups), -1, counts)
