"""Bytes to text, with line ends unchanged, because offsets count them."""

import io
import re
from itertools import islice

from crowdlab.core.errors import InputError

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (1250, 1251, 1252, 1253, 1254, 1255, 1256, 932, 949)),
    "gb18030",
)
_LINE_END = re.compile(r"\r*\n|\r")


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text without a byte-order mark, and the encoding that gave it."""
    encoding = encoding or detect(data) or "utf-8"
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
    """chardet's choice, or None for what is no text.

    Called plainly, it misread 28 of 90 small Windows-1252 files, and took UTF-8 with one damaged
    byte for Russian. So it sees only the lines that are not ASCII, and only if they are not mostly
    UTF-8, and Windows-1252 wins if it is half as likely as the best.
    """
    if b"\0" not in data[:64]:
        data = b"".join(islice((line for line in io.BytesIO(data) if not line.isascii()), 2000))
        as_utf8, as_ascii = (data.decode(each, "ignore").encode() for each in ("utf-8", "ascii"))
        if len(as_utf8) - len(as_ascii) >= 2 * (len(data) - len(as_utf8)):
            return "utf-8"
    import chardet  # slow to import, and most files never need it

    found = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False
    )
    best = max(found, key=lambda each: each["confidence"] * (1 + (each["encoding"] == "cp1252")))
    return best["encoding"]


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, this leaves form feeds and U+2028 inside their lines."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")
