"""Which split each text goes to.

A group of texts goes where the hash of its name sends it, so new data does not move it. If chance
leaves a split short of texts or of a label, a few groups are then moved to make up for it.
"""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Unit
from crowdlab.io.assemble.texts import fingerprint

DEFAULT_SPLIT = "train=0.8,dev=0.1,test=0.1"
SPLIT = "split"
"""The field in which an input may give each text its split."""

_TEXTS = None  # the number of texts is balanced like one more label
_TEXTS_SHORT_BY = 0.03  # of all texts, at most
_LEAST_OF_A_LABEL = 0.5  # of the split's share of that label's spans
_FIELD, _DOCUMENT, _CONTENT = range(3)  # what names a group, from the most lasting to the least

Name = tuple[int, str]
Amounts = Counter[str | None]


@dataclass(eq=False)
class Group:
    """Texts that must share a split. The first of its `keys` decides which, and those in
    `contents` stand for the texts of a whole document."""

    keys: list[str]
    contents: list[str]
    positions: list[int]
    amounts: Amounts
    split: str = ""
    moved: bool = False


def parse_shares(given: str | Mapping[str, float]) -> dict[str, float]:
    """Shares that add up to 1, from `train=0.8,test=0.2`, percentages, or a mapping."""
    cure = f"Write them as {DEFAULT_SPLIT}."
    if isinstance(given, str):
        pairs: list = [part.partition("=")[::2] for part in given.split(",")]
    else:
        pairs = list(given.items())
    try:
        shares = {name.strip(): float(str(share).strip().rstrip("%")) for name, share in pairs}
    except ValueError:
        raise InputError(f"The splits {given!r} are not names with shares. {cure}") from None
    total = sum(shares.values())
    if not (0.989 < total < 1.011 or 98.9 < total < 101.1) or min(shares.values()) <= 0:
        raise InputError(f"The shares in {given!r} must be above 0 and add up to 1. {cure}")
    if len({name.lower() for name in shares}) < len(pairs) or not all(
        re.fullmatch(r"(?i)(?!all$|readme$)\w+", name, re.ASCII) for name in shares
    ):
        raise InputError(
            f"Each split in {given!r} needs a name of its own, made of letters, digits and _, and "
            f"other than 'all'. {cure}"
        )
    return {name: round(share / total, 9) for name, share in shares.items()}


def normal(text: str) -> str:
    """What duplicates have in common."""
    return fingerprint(text).casefold()


def own_splits(corpus: Corpus, kept: Iterable[int]) -> dict[int, str]:
    """The split that the input itself gives a text, by its position."""
    given = {position: _values(corpus.units[position], SPLIT) for position in kept}
    return {p: re.sub(r"\W+", "_", min(own).lower()) for p, own in given.items() if own}


def find_groups(consensus: Consensus, kept: Container[int], by: str | None) -> list[Group]:
    """The `kept` positions, joined by document, by whole duplicates and by the field `by`."""
    corpus = consensus.corpus
    _check_field(corpus, by)
    from scipy.cluster.hierarchy import DisjointSet  # which is slow to import

    names = DisjointSet()
    members: dict[Name, list[int]] = defaultdict(list)
    for positions in corpus.documents():
        own = _names([corpus.units[position] for position in positions], by)
        for name in own:
            names.add(name)
            names.merge(own[0], name)
        members[own[0]] += [position for position in positions if position in kept]

    groups = []
    for joined in names.subsets():
        positions = sorted(position for name in joined for position in members[name])
        amounts = Amounts(span.label for each in positions for span in consensus.spans[each])
        amounts[_TEXTS] = len(positions)
        # A copy that arrives later tends to have the longer name, and must not move its original.
        ordered = sorted(joined, key=lambda name: (name[0], len(name[1]), name[1]))
        contents = [_digest(*name) for name in ordered if name[0] == _CONTENT]
        groups.append(Group([_digest(*name) for name in ordered], contents, positions, amounts))
    return sorted((group for group in groups if group.positions), key=lambda group: group.keys)


def assign(
    groups: list[Group], shares: Mapping[str, float], seed: int, fixed: Callable[[Group], list[str]]
) -> None:
    """Set each group's split. One that is `fixed` to several takes the smallest, so that what was
    held out stays held out."""
    free = []
    for group in groups:
        choices = sorted(shares.keys() & fixed(group))
        group.split = min(choices, key=shares.__getitem__, default="")
        if not group.split:
            group.split = _draw(group.keys[0], shares, seed)
            free.append(group)
    _Balance(groups, shares).restore(free)


class _Balance:
    """How much of each label every split has, and how much it needs."""

    def __init__(self, groups: list[Group], shares: Mapping[str, float]) -> None:
        self.shares = dict(sorted(shares.items()))
        self.totals = Amounts()
        self.held = {split: Amounts() for split in shares}
        for group in groups:
            self.totals.update(group.amounts)
            self.held[group.split].update(group.amounts)

    def restore(self, free: list[Group]) -> None:
        """Make the move that helps most, rarest label first, until no move helps."""
        holders = defaultdict(list)
        for group in free:
            for label in group.amounts:
                holders[label].append(group)
        rarest = sorted(holders, key=lambda label: (len(holders[label]), label or ""))
        moving = True
        while moving:
            moving = False
            for label in rarest:
                for split in self.shares:
                    while self._lack(split, label) and self._fetch(split, holders[label]):
                        moving = True

    def _fetch(self, split: str, groups: list[Group]) -> bool:
        """Move the group that helps most, if any does."""
        gains = ((self._gain(group, split), group) for group in groups if group.split != split)
        gain, best = max(gains, key=lambda pair: pair[0], default=(0, groups[0]))
        if gain <= 0:
            return False
        self.held[best.split].subtract(best.amounts)
        self.held[split].update(best.amounts)
        best.split, best.moved = split, True
        return True

    def _gain(self, group: Group, target: str) -> float:
        changes = (
            self._lack(split, label) - self._lack(split, label, sign * amount)
            for label, amount in group.amounts.items()
            for split, sign in ((group.split, -1), (target, 1))
        )
        return round(math.fsum(changes), 9)

    def _lack(self, split: str, label: str | None, change: int = 0) -> float:
        """The part of its need that a split lacks. To have none is far worse than to have few,
        and worst in the largest split."""
        share, held = self.shares[split], self.held[split][label] + change
        if held == 0:
            return 100 * (1 + share)
        least = share * _LEAST_OF_A_LABEL
        if label is _TEXTS:
            least = max(least, share - _TEXTS_SHORT_BY)
        return max(0.0, 1 - held / (least * self.totals[label]))


def _draw(key: str, shares: Mapping[str, float], seed: int) -> str:
    """Weighted rendezvous hashing: each split wins in proportion to its share."""

    def wait(split: str) -> float:
        return -math.log((int(_digest(seed, split, key), 16) + 1) / 16**16) / shares[split]

    return min(shares, key=wait)


def _names(document: list[Unit], by: str | None) -> list[Name]:
    texts = sorted(normal(unit.text) for unit in document)
    values = {value for unit in document for value in _values(unit, by)}
    names = [(_CONTENT, _digest(*texts)), *((_FIELD, value) for value in values)]
    return names if document[0].doc is None else [*names, (_DOCUMENT, document[0].doc)]


def _values(unit: Unit, field: str | None) -> set[str]:
    value = {**(unit.meta or {}), "doc": unit.doc, "id": unit.id}.get(field or "")
    cells = value if isinstance(value, list) else [value]
    return {str(cell).strip() for cell in cells if cell is not None} - {""}


def _check_field(corpus: Corpus, field: str | None) -> None:
    if field and not any(_values(unit, field) for unit in corpus):
        fields = sorted({key for unit in corpus for key in unit.meta or ()})
        choices = f"Choose one of: {', '.join(fields)}." if fields else "They have no metadata."
        raise InputError(f"No text in {corpus.name} has the field {field!r} (--by). {choices}")


def _digest(*parts: object) -> str:
    joined = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:16]
