"""Bytes to text, with line ends unchanged, because offsets count them."""

import re
from contextlib import suppress

from crowdlab.core.errors import InputError

# These would win over Windows-1252, Mac Roman or ASCII in a small file, so they need --encoding.
_RARE = (
    *("hz", "utf-7", "cp1257", "cp1258"),
    *("mac-turkish", "mac-iceland", "mac-latin2", "mac-greek", "mac-cyrillic"),
)
_LINE_END = re.compile(r"\r*\n|\r")


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text without a byte-order mark, and the encoding that gave it."""
    if encoding is None:
        # UTF-16 and ISO-2022 can be valid UTF-8 too, but then they have zeros or escapes.
        if b"\0" not in data and b"\x1b" not in data:
            with suppress(UnicodeDecodeError):
                return data.decode().lstrip("\ufeff"), "utf-8"
        encoding = detect(data) or "utf-8"
        if not encoding.startswith(("utf", "ascii")) and _is_damaged_utf8(data):
            encoding = "utf-8"  # to be refused below, since a code page would garble all of it
    try:
        return data.decode(encoding).lstrip("\ufeff"), encoding
    except LookupError:
        raise InputError(f"there is no text encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} is not valid {encoding.upper()}. If the file is cut short, copy it "
            "again; otherwise save it as UTF-8, or name its encoding, such as --encoding cp1251."
        ) from None


def detect(data: bytes) -> str | None:
    """chardet's choice, or None for what is no text."""
    from chardet import EncodingEra, detect  # slow to import

    era = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_MAC
    return detect(
        data, False, era, max_bytes=len(data) + 1, exclude_encodings=_RARE, compat_names=False
    )["encoding"]


def _is_damaged_utf8(data: bytes) -> bool:
    sound = data.decode("utf-8", "ignore").encode()
    return len(sound) - len(sound.decode("ascii", "ignore")) > 4 * (len(data) - len(sound))


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, this leaves form feeds and U+2028 inside their lines."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")
