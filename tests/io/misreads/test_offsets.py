"""Offsets are repaired only where the text leaves no doubt."""

import pytest
from exports import answers, read_as


@pytest.mark.parametrize(
    "text, spans, expected",
    [
        ("So Mirel saw Ilsa and Ilsa", [(1, 6, "Mirel"), (20, 24, "Ilsa")], [(3, 8), (22, 26)]),
        ("Ask Mirel", [(40, 45, "Mirel")], [(4, 9)]),
        ("Ask Mirel", [(4, 12, "Mirel")], [(4, 9)]),
        ("Ask Mirel", [(4, 10)], [(4, 9)]),
        ("Ask Mirel Ossin", [(4, 15, "Ossin")], [(4, 15)]),
        ("Mirel or mirel", [(0, 5, "mirel")], [(0, 5)]),
        ("Ilsa or Ilsa or Tenn", [(16, 20, "Ilsa")], [(16, 20)]),
    ],
)
def test_offsets_follow_a_stored_text_only_where_it_leaves_no_doubt(text, spans, expected):
    given = [(start, end, "X", *stored) for start, end, *stored in spans]
    (unit,) = read_as("label_studio", [("t", text, {"ana": given})])
    assert [(span.start, span.end) for span in unit.judgments[0].spans] == expected


@pytest.mark.parametrize("emoji_width", [1, 2])
def test_chinese_with_emoji_in_either_counting(emoji_width):
    start = 4 + emoji_width
    rows = [
        (text, text, {"ana": [(start, start + 3, "X")]})
        for text in ("😭渡船停，太失望，我走了", "🌸风景好，美极了！明天见")
    ]
    assert answers(read_as("doccano", rows)) == [{"ana": [(q, "X")]} for q in ("太失望", "美极了")]
