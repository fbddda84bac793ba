import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdlab.core.text import Utf16, split_sentences, tokenize, tokenize_all

ANY_TEXT = st.text(
    st.sampled_from("aZé\u0301 \r\n.,1-每。😀\u200dשก!\t") | st.characters(), max_size=30
)


def pieces(text, ranges):
    return [text[start:end] for start, end in ranges]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("2.5mg/kg (n=1,200).", "2.5 mg / kg ( n = 1,200 ) ."),
        ("anti-IL6 Crohn's", "anti - IL6 Crohn ' s"),
        ("每个人用iPhone。", "每 个 人 用 iPhone 。"),
        ("cafe\u0301 हिन्दी שלום", "cafe\u0301 हिन्दी שלום"),
        ("hi👩‍👩‍👧🇸🇪!\r\nok", "hi 👩‍👩‍👧 🇸🇪 ! ok"),
    ],
)
def test_tokens(text, tokens):
    assert pieces(text, tokenize(text)) == tokens.split()


@pytest.mark.parametrize(
    "sentences",
    [
        ["H. pylori vs. Placebo (e.g. Fig. 2) gave 2.5 mg.", " 99 patients left!", " Why?"],
        ["[A title].", "\n\nMETHODS", "\r\n1. A line that is\nwrapped."],
        ["每个人。", "好吗？", "好"],
        ['He said "Stop."', " Dr. Lind did."],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    assert pieces(text, split_sentences(text)) == [each.strip() for each in sentences]


@given(ANY_TEXT)
@pytest.mark.parametrize("split", [tokenize, split_sentences])
def test_ranges_are_in_order_and_lose_only_white_space(split, text):
    ranges = np.array(split(text), int).reshape(-1, 2)
    assert (np.diff(ranges.ravel()) >= 0).all()
    assert (ranges[:, 0] < ranges[:, 1]).all()
    assert "".join("".join(pieces(text, ranges)).split()) == "".join(text.split())


@given(ANY_TEXT)
def test_utf16_offsets_equal_the_encoders(text):
    convert = Utf16(text)
    for offset in range(len(text) + 1):
        units = len(text[:offset].encode("utf-16-le", "surrogatepass")) // 2
        assert (convert.to_units(offset), convert.to_points(units)) == (units, offset)


_AWKWARD = "ab Z19.,²½٣๓中あー한\u1112\u1161\u0301\u200d\xad🎉🇫🇷\r\n\x1c\u0600\ud800-"


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.lists(st.text("ab 19.,²") | st.text(_AWKWARD, max_size=6) | st.text(), max_size=4))
def test_many_texts_at_once_get_the_same_tokens_as_each_alone(texts):
    assert [each.tolist() for each in tokenize_all(texts)] == [tokenize(t).tolist() for t in texts]
