"""Groups of annotators, such as experts and models, and what each annotator costs."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from math import isfinite
from typing import Any

from crowdlab.core.errors import InputError
from crowdlab.core.records import GOLD

Groups = dict[str, list[str]]
"""Each group's members, or the patterns that name them."""


def parse_groups(given: Any) -> Groups:
    """Patterns by group, from a mapping or as the command line has them.

    >>> parse_groups("experts=dr-*,models=gpt*,llama*,experts=ana")
    {'experts': ['dr-*', 'ana'], 'models': ['gpt*', 'llama*']}
    """
    groups: Groups = {}
    for name, value in _pairs(given, "--groups", "experts=dr-*,models=gpt*"):
        several = isinstance(value, Collection) and not isinstance(value, str)
        groups.setdefault(name, []).extend(map(str, value if several else [value]))
    return groups


def parse_costs(given: Any) -> dict[str, float]:
    """The cost of one unit, by the name of a group or a pattern of annotators."""
    costs: dict[str, float] = {}
    for name, value in _pairs(given, "--costs", "experts=1.50,gpt*=0.02"):
        try:
            if name in costs or not (isfinite(cost := float(value)) and cost >= 0):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"--costs: give {name!r} one cost of 0 or more, in digits with a decimal point."
            ) from None
        costs[name] = cost
    return costs


def parse_prices(given: Any, models: Collection[str]) -> dict[str, tuple[float, float]]:
    """What a million input and output tokens cost, for every model or for none.

    >>> parse_prices("big=2/8,unused=9/9,*=0.10/0.40", ["big", "small"])
    {'big': (2.0, 8.0), 'small': (0.1, 0.4)}
    """
    prices: dict[str, tuple[float, float]] = {}
    for name, value in _pairs(given, "--prices", "gpt*=0.40/1.60") if given else ():
        try:
            read, written = map(float, value.split("/") if isinstance(value, str) else value)
            if not (isfinite(read + written) and min(read, written) >= 0):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"--prices: give {name!r} the prices of input and output, as in 0.40/1.60."
            ) from None
        for model in (each for each in models if each == name or fnmatchcase(each, name)):
            prices.setdefault(model, (read, written))
    if given and (lacking := set(models) - prices.keys()):
        raise InputError(f"--prices: {min(lacking)!r} has none. If it is free, give it 0/0.")
    return prices


def find_groups(patterns: Groups, workers: Collection[str]) -> Groups:
    """Each group's members. An annotator whom several groups name belongs to the first."""
    groups: Groups = {}
    for name, own in patterns.items():
        if own == [GOLD] and GOLD not in workers:
            continue  # the gold layer stands in for the experts anyway
        named = {worker for pattern in own for worker in _matching(pattern, workers, "--groups")}
        groups[name] = sorted(named.difference(*groups.values()))
        if not groups[name]:
            raise InputError(f"--groups: earlier groups take everyone in {name!r}. Put it first.")
    return groups


def find_costs(
    costs: Mapping[str, float], groups: Groups, workers: Collection[str]
) -> dict[str, float]:
    """Each annotator's cost, from the first entry that names them."""
    return {
        worker: cost
        for name, cost in reversed(list(costs.items()))
        for worker in groups.get(name) or _matching(name, [*workers, GOLD], "--costs")
    }


def _pairs(given: Any, flag: str, example: str) -> Iterable[tuple[str, Any]]:
    """Each name with its value. A value without a name goes with the name before it."""
    if isinstance(given, Mapping):
        yield from ((str(name), value) for name, value in given.items())
        return
    name = ""
    for item in ",".join(map(str, given if isinstance(given, list | tuple) else [given])).split(
        ","
    ):
        head, equals, value = (part.strip() for part in item.partition("="))
        name, value = (head, value) if equals else (name, head)
        if not (name and value):
            raise InputError(f"{flag}: {item!r} is not NAME=VALUE. Write it as in {example}.")
        yield name, value


def _matching(pattern: str, workers: Collection[str], flag: str) -> list[str]:
    """A model's name also stands for its work under each version of a guideline."""
    named = (w for w in workers if fnmatchcase(w, pattern) or w.rpartition("@")[0] == pattern)
    found = [pattern] if pattern in workers else list(named)
    if not found:
        like = ", ".join(map(repr, get_close_matches(pattern, workers, 8, 0)))
        raise InputError(f"{flag}: no annotator's name matches {pattern!r}. Some are {like}.")
    return found
