"""The library's messages name the command line's flags. On screen they name the controls."""

import re
from itertools import chain

from crowdlab.io import READERS, WRITERS
from crowdlab.io.options import CHOICES, OPTIONS, flag_of

READING = {flag_of(name): name for name in OPTIONS}
"""The reading option that each flag sets."""
_OTHERS = {
    "--set": "the setting “{}”",
    "--abstaining": "the setting “abstaining”",
    "--use-gold": "“Use the gold”",
    "--to": "the format “{}”",
    "--split": "“Splits”",
    "--by": "“Keep together by”",
    "--prices": "prices= in Python",
    "--retry-failed": "retry_failed=True in Python",
    "--max-tokens": "max_tokens= in Python",
    "--previous": "previous= in Python",
    "--force": "force=True in Python",
}
_CHOICES = "|".join(chain(READERS, WRITERS, *CHOICES.values()))
_FLAG = re.compile(
    rf"""(?<!\w)'[^']*' | "[^"]*" | “[^”]*”  # what is quoted is the user's own
    | `[^`]*` | Run:\ crowdlab.*  # a whole command is for the terminal
    | (?<![^\s(]) (?P<flag>--[a-z-]+) (?:\ (?P<value>
        '[^']*' | (?:{_CHOICES})(?![\w=-]|,\w)
        | [^\s()]* (?:[A-Z\d=_]|,\w) [^\s()]*? (?=[.,;:]?(?:[\s)]|$))  # no word of the sentence
    ))?""",
    re.VERBOSE,
)


def worded(message: object) -> str:
    """For a message of crowdlab's, and never for a user's text.

    >>> worded("Drafts do not count (--keep draft).")
    'Drafts do not count (the reading option “keep: draft”).'
    """
    return _FLAG.sub(_control, str(message))


def option_title(name: str, value: str | None = None) -> str:
    """A reading option as its form shows it."""
    return name.replace("_", "-") + (f": {value}" if value else "")


def _control(found: re.Match[str]) -> str:
    flag, value = found["flag"], (found["value"] or "").strip("'")
    if flag in READING:
        words = f"the reading option “{option_title(READING[flag], value)}”"
    else:
        words = _OTHERS[flag].format(value).replace(" “”", "") if flag in _OTHERS else found[0]
    starts_a_sentence = f". {found.string[: found.start()]}".endswith(". ")
    return words[0].upper() + words[1:] if flag and starts_a_sentence else words
