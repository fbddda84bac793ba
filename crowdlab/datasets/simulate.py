"""A seeded, simulated crowd for any corpus with gold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random

from crowdlab.core.anchors import nearest
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Attributes, Judgment, Link, Range, Span, Unit
from crowdlab.core.text import split_sentences

_HARD_MISS = 0.7  # the chance that a worker overlooks a name that is hard for everyone
_RATES = ("skip", "miss", "boundary", "confuse", "spurious", "link_miss", "link_error", "activity")


@dataclass(frozen=True)
class SimulatedWorker:
    """A worker's true settings, perfect by default. `DataFrame(crowd)` tabulates them."""

    name: str
    kind: str = "custom"
    skip: float = 0.0  # of sentences, left unmarked
    miss: float = 0.0  # of the gold spans in the other sentences
    boundary: float = 0.0  # of marked spans: one edge moves by a token, where there is room
    confuse: float = 0.0  # of marked spans: another label
    spurious: float = 0.0  # of the tokens left unmarked: marked with a random label
    link_miss: float = 0.0  # of the gold links whose ends were both marked
    link_error: float = 0.0  # of drawn links: another head
    activity: float = 1.0  # relative chance of being given a unit
    pace: float = 1.0  # typical seconds a token
    copies: str | None = None  # hands in this worker's answer, on the share `activity` of them
    mixes: tuple[str, str, float] | None = None  # a label, what it is taken for, and how often

    def __post_init__(self) -> None:
        for rate in _RATES:
            if not 0 <= getattr(self, rate) <= 1:
                raise InputError(f"{self.name}: {rate} is {getattr(self, rate)}. Give 0 to 1.")


_CAREFUL = SimulatedWorker("", "careful", 0.01, 0.06, 0.04, 0.03, 0.004, 0.04, 0.02, pace=1.5)
KINDS = {
    "careful": _CAREFUL,
    "lazy": replace(_CAREFUL, skip=0.25, miss=0.35, link_miss=0.3, pace=0.6),
    "sloppy": replace(_CAREFUL, miss=0.1, boundary=0.45, link_error=0.1, pace=1.0),
    "confused": replace(_CAREFUL, miss=0.1, confuse=0.4, link_error=0.2, pace=1.8),
    "spammer": SimulatedWorker("", miss=1.0, spurious=0.15, pace=0.15),
    "copier": SimulatedWorker("", pace=0.2),
}


def make_crowd(*, seed: int = 0, **counts: int) -> tuple[SimulatedWorker, ...]:
    """Workers w01, w02, … of the `KINDS`, as in `make_crowd(careful=5, spammer=1)`.

    Each one's rates vary around those of their kind. A copier copies an earlier worker.
    """
    if unknown := counts.keys() - KINDS.keys():
        raise InputError(f"There is no {min(unknown)!r} worker. Choose from: {', '.join(KINDS)}.")
    kinds = [kind for kind in KINDS for _ in range(counts.get(kind, 0))]
    rng = Random(seed)
    crowd: list[SimulatedWorker] = []
    for number, kind in enumerate(kinds, 1):
        worker = replace(KINDS[kind], name=f"w{number:0{max(2, len(str(len(kinds))))}}", kind=kind)
        for rate in _RATES:
            if 0 < (usual := getattr(worker, rate)) < 1:
                worker = replace(worker, **{rate: round(usual * rng.uniform(0.7, 1.3), 4)})
        worker = replace(worker, activity=round(rng.uniform(0.5, 1), 2))
        if kind == "copier":
            if not (originals := [each.name for each in crowd if each.copies is None]):
                raise InputError("A copier needs someone to copy. Add a worker of another kind.")
            worker = replace(worker, copies=rng.choice(originals))
        crowd.append(worker)
    return tuple(crowd)


def simulate(
    corpus: Corpus,
    crowd: Sequence[SimulatedWorker],
    *,
    per_unit: int = 5,
    repeat: int = 1,
    shared_misses: float = 0.0,
    seed: int = 0,
) -> Corpus:
    """The corpus's gold units, each judged afresh by `per_unit` workers and by their copiers.

    `repeat` makes a larger corpus: further copies of the units, with `~2`, `~3`, … after their ids
    and documents. `shared_misses` is the share of names that most workers overlook everywhere.
    """
    _check(corpus, crowd, per_unit, repeat)
    rng = Random(seed)
    labels = sorted({span.label for spans in corpus.gold.values() for span in spans})
    names = sorted({s.covered(corpus[id_].text) for id_, gold in corpus.gold.items() for s in gold})
    hard = {name for name in names if rng.random() < shared_misses}
    tasks = [
        GoldTask(unit, unit.gold, corpus.tokens[position].tolist(), labels, hard)
        for position, unit in enumerate(corpus)
        if unit.gold is not None
    ]
    originals = [worker for worker in crowd if worker.copies is None and worker.activity]
    copiers = [worker for worker in crowd if worker.copies is not None]
    weights = list(accumulate(worker.activity for worker in originals))
    units, questions = [], _Questions([task.gold for task in tasks], seed)
    for suffix in ["", *(f"~{number}" for number in range(2, repeat + 1))]:
        for task in tasks:
            answers: dict[str, Judgment] = {}
            while len(answers) < min(per_unit, len(originals)):
                for worker in rng.choices(originals, cum_weights=weights):
                    if worker.name not in answers:
                        marked = task.answer(worker, rng)
                        answers[worker.name] = questions.answer(marked, task.gold, worker)
            for worker in copiers:
                if worker.copies in answers and rng.random() < worker.activity:
                    copied, seconds = answers[worker.copies], task.seconds(worker, rng)
                    answers[worker.name] = replace(copied, worker=worker.name, seconds=seconds)
            unit = task.unit
            judgments = tuple(answers[name] for name in sorted(answers))
            doc = unit.doc and unit.doc + suffix
            units.append(replace(unit, id=unit.id + suffix, doc=doc, judgments=judgments))
    return Corpus(units, labels=labels, name=corpus.name)


def _check(corpus: Corpus, crowd: Sequence[SimulatedWorker], per_unit: int, repeat: int) -> None:
    if not corpus.gold:
        raise InputError(f"{corpus.name} has no gold to simulate from. Give texts with `gold`.")
    if min(per_unit, repeat) < 1:
        raise InputError(f"per_unit is {per_unit} and repeat is {repeat}. Give 1 or more of each.")
    if len({worker.name for worker in crowd}) < len(crowd):
        raise InputError("Two simulated workers have one name. Give each their own.")
    originals = {worker.name for worker in crowd if worker.copies is None and worker.activity}
    if not originals:
        raise InputError("The crowd has no active worker. Add one, as in make_crowd(careful=5).")
    for worker in crowd:
        if worker.copies is not None and worker.copies not in originals:
            raise InputError(f"{worker.name} copies {worker.copies!r}. Name a worker who answers.")


class _Questions:
    """Gives answers their attributes. It draws its own numbers, so no span depends on it."""

    def __init__(self, golds: Sequence[Judgment], seed: int) -> None:
        self._rng = Random(f"questions {seed}")
        self._values: dict[str | None, dict[str, list[object]]] = {}  # by label; None is the text
        for gold in golds:
            for label, said in (
                (None, gold.attributes),
                *((s.label, s.attributes) for s in gold.spans),
            ):
                for name, value in (said or {}).items():
                    self._values.setdefault(label, {}).setdefault(name, []).append(value)

    def answer(self, marked: Judgment, gold: Judgment, worker: SimulatedWorker) -> Judgment:
        """A worker guesses as often as they miss or confuse a span."""

        def said(label: str | None, right: Attributes | None) -> Attributes | None:
            known = (right or {}) if self._rng.random() >= worker.miss + worker.confuse else {}
            return {
                name: known[name] if name in known else self._rng.choice(values)
                for name, values in self._values.get(label, {}).items()
                if right is None or name in right
            } or None

        if not self._values:
            return marked
        places = (nearest(span, gold.spans) for span in marked.spans)
        spans = tuple(
            replace(
                span,
                attributes=said(
                    span.label, None if at is None else gold.spans[at].attributes or {}
                ),
            )
            for span, at in zip(marked.spans, places, strict=True)
        )
        return replace(marked, spans=spans, attributes=said(None, gold.attributes or {}))


class GoldTask:
    """One gold unit, prepared once for all the workers who answer it."""

    def __init__(
        self, unit: Unit, gold: Judgment, tokens: list[Range], labels: list[str], hard: set[str]
    ) -> None:
        self.unit, self.gold, self.tokens, self.labels = unit, gold, tokens, labels
        self.sentences = split_sentences(unit.text)
        self.hard = [span.covered(unit.text) in hard for span in gold.spans]

    def answer(self, worker: SimulatedWorker, rng: Random) -> Judgment:
        skipped = [sentence for sentence in self.sentences if rng.random() < worker.skip]
        marked: dict[int, Span] = {}
        for index, span in enumerate(self.gold.spans):
            overlooked = rng.random() < worker.miss or (
                self.hard[index] and rng.random() < _HARD_MISS
            )
            if overlooked or (skipped and _touches(span.start, span.start + 1, skipped)):
                continue
            if rng.random() < worker.boundary:
                others = [each for each in (*self.gold.spans, *marked.values()) if each is not span]
                span = self._shift(span, [(each.start, each.end) for each in others], rng)
            if rng.random() < worker.confuse and len(self.labels) > 1:
                label = rng.choice([label for label in self.labels if label != span.label])
                span = replace(span, label=label)
            if worker.mixes and span.label == worker.mixes[0] and rng.random() < worker.mixes[2]:
                span = replace(span, label=worker.mixes[1])
            marked[index] = span
        spans = sorted({*marked.values(), *self._invent(worker, marked, skipped, rng)})
        links = self._link(worker, {i: spans.index(span) for i, span in marked.items()}, rng)
        return Judgment(worker.name, tuple(spans), links, seconds=self.seconds(worker, rng))

    def seconds(self, worker: SimulatedWorker, rng: Random) -> float:
        return round(1 + worker.pace * len(self.tokens) * rng.lognormvariate(0, 0.3), 1)

    def _shift(self, span: Span, taken: list[Range], rng: Random) -> Span:
        """The span with a token more or less at one edge. Fragments are run together instead."""
        inside = [i for i, (a, b) in enumerate(self.tokens) if a < span.end and span.start < b]
        if not inside:
            return span
        first, last = inside[0], inside[-1]
        moves = [(first - 1, last), (first + 1, last), (first, last - 1), (first, last + 1)]
        ranges = [
            (self.tokens[low][0], self.tokens[high][1])
            for low, high in ([(first, last)] if span.fragments else moves)
            if 0 <= low <= high < len(self.tokens)
        ]
        free = [each for each in ranges if not _touches(*each, taken)]
        return Span(*rng.choice(free), span.label) if free else span

    def _invent(
        self, worker: SimulatedWorker, marked: dict[int, Span], skipped: list[Range], rng: Random
    ) -> list[Span]:
        if not (worker.spurious and self.labels):
            return []
        drawn = [token for token in self.tokens if rng.random() < worker.spurious]
        taken = drawn and skipped + [(span.start, span.end) for span in marked.values()]
        return [Span(a, b, rng.choice(self.labels)) for a, b in drawn if not _touches(a, b, taken)]

    def _link(
        self, worker: SimulatedWorker, places: dict[int, int], rng: Random
    ) -> tuple[Link, ...]:
        """`places` has the position in the answer of each gold span that the worker marked."""
        links = set()
        for link in self.gold.links:
            if link.head in places and link.tail in places and rng.random() >= worker.link_miss:
                head, tail = places[link.head], places[link.tail]
                if rng.random() < worker.link_error:
                    head = rng.choice(
                        [p for p in places.values() if p not in (head, tail)] or [head]
                    )
                links.add(Link(link.label, head, tail))
        return tuple(sorted(links))


def _touches(start: int, end: int, ranges: list[Range]) -> bool:
    return any(low < end and start < high for low, high in ranges)
