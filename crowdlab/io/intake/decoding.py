"""Bytes to text, with line ends unchanged, because offsets count them."""

import codecs
import re

from crowdlab.core.errors import InputError

FALLBACK = "windows-1252"
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_LINE_END = re.compile(r"\r*\n|\r")


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text without a byte-order mark, and the encoding that gave it."""
    declared = encoding or _declared(data)
    try:
        return data.decode(declared or "utf-8").lstrip("\ufeff"), declared or "utf-8"
    except LookupError:
        raise InputError(f"there is no text encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        cut_short = error.reason in ("unexpected end of data", "truncated data")
        if not declared and _western(data) and not (cut_short and error.end - error.start > 1):
            return data.decode(FALLBACK), FALLBACK
        line = data.count(b"\n", 0, error.start) + 1
        if cut_short:
            raise InputError(
                f"line {line} ends inside a character, so the file is cut short. Copy it again."
            ) from None
        raise InputError(
            f"line {line} is not valid {(declared or 'utf-8').upper()}. Save the file as UTF-8, "
            "or name its encoding, such as --encoding cp1251."
        ) from None


def is_binary(head: bytes) -> bool:
    return b"\0" in head[:64] and not _declared(head)


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, this leaves form feeds and U+2028 inside their lines."""
    return _LINE_END.split(text) if "\r" in text else text.split("\n")


def _declared(data: bytes) -> str | None:
    for bom, encoding in _BOMS.items():
        if data.startswith(bom):
            return encoding
    even, odd = data[:64:2], data[1:64:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 2 and 0 not in low:
            return encoding
    return None


def _western(data: bytes) -> bool:
    """Windows-1252 has accents here and there; other code pages have whole words of high bytes,
    and damaged UTF-8 still has more good characters than bad ones."""
    if re.search(rb"[\x81\x8d\x8f\x90\x9d]", data):
        return False
    as_utf8 = data.decode(errors="ignore")
    if 2 * sum(not character.isascii() for character in as_utf8) > len(data) - len(
        as_utf8.encode()
    ):
        return False
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
    return sum(run for run in runs if run > 3) < sum(runs) / 2
