"""Errors that are written for the user: commands and widgets show them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class CrowdlabError(Exception):
    """Something that the user can put right. The message says how."""


class InputError(CrowdlabError, ValueError):
    """Bad data or a bad setting. The message names the file, the place and the cure."""


class MissingExtraError(CrowdlabError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a line, a unit) in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside into advice to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("crowdlab"):
            raise
        raise MissingExtraError(
            f"This needs {error.name}, which comes with the extra crowdlab[{extra}]. "
            f'In your copy of crowdlab, run: pip install ".[{extra}]"'
        ) from None


def counted(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
