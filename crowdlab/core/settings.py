"""A method's or tagger's settings, read from its constructor: for checks, commands and forms."""

import inspect
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any, Self

from crowdlab.core.errors import InputError


@dataclass(frozen=True)
class About:
    """What a setting does, and the range of a number: `least` is in it and `below` is not."""

    help: str = ""
    least: float = -math.inf
    below: float = math.inf


Epochs = Annotated[int, About("the most passes over the data", 1)]
Patience = Annotated[int, About("epochs without a better one before training stops", 1)]
HeldOut = Annotated[float, About("share of documents to stop on, without validation gold", 0, 1)]
Penalty = Annotated[float, About("penalty on the squared weights", 0)]
Seed = Annotated[int, About("the same seed gives the same model", 0, 2**63)]

_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str | os.PathLike, "text"),
}


@dataclass(frozen=True)
class Setting:
    name: str
    default: Any
    about: About

    def check(self, value: Any) -> None:
        kind, wanted = _KINDS.get(type(self.default), (object, ""))
        least, below = self.about.least, self.about.below
        if isinstance(value, kind) and (
            not isinstance(value, Real) or least <= float(value) < below
        ):
            return
        wanted += f", at least {least:g}" * (least > -math.inf)
        wanted += f" and below {below:g}" * (below < math.inf)
        raise InputError(f"`{self.name}` is {value!r}. Give {wanted or 'a finite number'}.")

    def parse(self, text: str) -> Any:
        """The value that `text` spells."""
        value = text if isinstance(self.default, str) else _literal(text)
        self.check(value)
        return value


def settings_of(kind: type) -> dict[str, Setting]:
    return {
        name: Setting(name, each.default, getattr(each.annotation, "__metadata__", [About()])[0])
        for name, each in inspect.signature(kind).parameters.items()
    }


class Configured:
    """An object whose constructor only stores its settings, each under its own name."""

    def get_params(self) -> dict[str, Any]:
        """The constructor's settings."""
        return {name: getattr(self, name) for name in settings_of(type(self))}

    def clone(self, **changes: Any) -> Self:
        """A new, unfitted object with the same settings, but for `changes`."""
        return type(self)(**self.get_params() | changes)

    def __repr__(self) -> str:
        settings = settings_of(type(self))
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if v != settings[k].default]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _check_settings(self) -> None:
        for name, setting in settings_of(type(self)).items():
            setting.check(getattr(self, name))


def parse_settings(kind: Any, pairs: Iterable[str]) -> dict[str, Any]:
    """Constructor arguments from `name=value` pairs."""
    settings, values = settings_of(kind), {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        setting = settings.get(name.replace("-", "_"))
        if not (setting and equals):
            raise InputError(
                f"{pair!r} is no setting of {kind.name}. "
                f"Write NAME=VALUE with one of: {', '.join(settings)}."
            )
        values[setting.name] = setting.parse(text)
    return values


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold is {threshold}. Give a number from 0 to 1.")


def _literal(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
