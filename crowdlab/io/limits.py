"""How much crowdlab reads before it refuses. Each limit is far above real annotation projects."""

from crowdlab.core.errors import InputError

UNIT_CHARACTERS = 5_000_000
LABELS = 1_000
COLUMNS = 2_000
SHEET_ROWS = 2**20  # as in Excel
JSON_DEPTH = 100
ARCHIVE_DEPTH = 5
ARCHIVE_FILES = 500_000
UNPACKED_BYTES = 2 * 2**30
PACKING_RATIO = 200
"""Applies to files that unpack to more than `RATIO_FROM_BYTES`. Text packs about tenfold."""
RATIO_FROM_BYTES = 32 * 2**20


def check_length(length: int) -> None:
    if length > UNIT_CHARACTERS:
        raise InputError(
            f"a text has {length:,} characters, and the limit is {UNIT_CHARACTERS:,}. "
            "Split it into shorter texts."
        )


def check_width(columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(
            f"a row has {columns:,} columns, and the limit is {COLUMNS:,}. Have its line ends been "
            "lost? Put each token or row on a line of its own."
        )


def check_depth(value: object, room: int = JSON_DEPTH) -> None:
    if isinstance(value, dict | list):
        if not room:
            raise too_deep()
        for inner in value.values() if isinstance(value, dict) else value:
            check_depth(inner, room - 1)


def too_deep() -> InputError:
    return InputError(f"the JSON nests deeper than the limit of {JSON_DEPTH} levels. Flatten it.")
