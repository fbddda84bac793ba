"""How a selection answers the mouse and the arrow keys. All ranges are in code points."""

import numpy as np
import regex

from crowdlab.core.records import Range

Selection = tuple[Range, ...]


def snap(text: str, tokens: np.ndarray, start: int, end: int) -> Range:
    """The whole tokens that a range touches, less stray punctuation at its edges."""
    touched = tokens[(tokens[:, 1] > start) & (tokens[:, 0] < end)].tolist()
    solid = [pair for pair in touched if text[pair[0] : pair[1]] not in set(",;:，；：、،")]
    kept = solid or touched
    return (kept[0][0], kept[-1][1]) if kept else (start, start)


def characters(text: str) -> np.ndarray:
    """The ranges of the visible characters, an emoji sequence or accented letter being one."""
    return np.array([each.span() for each in regex.finditer(r"(?=\S)\X", text)]).reshape(-1, 2)


def move_end(selection: Selection, stops: np.ndarray, step: int) -> Selection:
    """Move the end to the next or previous end among `stops`, without emptying the last range."""
    if not selection:
        return selection
    *rest, (start, end) = selection
    ends = stops[:, 1]
    choices = ends[ends > end][:1] if step > 0 else ends[(start < ends) & (ends < end)][-1:]
    return (*rest, (start, int(choices[0]))) if len(choices) else selection


def neighbour(selection: Selection, tokens: np.ndarray, step: int) -> Selection:
    """The token after or before the selection; with nothing selected, the first or last."""
    if selection:
        after, before = tokens[:, 0] >= selection[-1][1], tokens[:, 1] <= selection[0][0]
        tokens = tokens[after if step > 0 else before]
    if not len(tokens):
        return selection
    start, end = tokens[0 if step > 0 else -1].tolist()
    return ((start, end),)
