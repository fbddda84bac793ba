"""File names, on disk or in an archive."""

import re
from typing import Any

CLUTTER = re.compile(r"\.(?!\.?$).*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|~\$.*|.*~|.*\.bak")
"""What systems and editors leave beside people's files."""


def split_path(name: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))


def natural_order(name: str) -> list[Any]:
    """Sorts doc2 before doc10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d{1,18})", name))]


def printable(name: str) -> str:
    """A file name need not be valid Unicode, but ids and workers, which may come from it, must."""
    return name.encode(errors="backslashreplace").decode()
