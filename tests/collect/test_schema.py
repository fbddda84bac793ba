import pytest
from collect_helpers import SCHEMA, texts

from crowdlab import InputError, Link, Span
from crowdlab.collect import Schema
from crowdlab.collect.draft import Draft

LABELS = '[labels]\nA = "a"\n'


def test_the_medication_schema():
    schema = Schema.load("medication")
    (kind,) = schema.links
    assert (len(kind.heads), len(kind.tails), len(schema.quiz)) == (2, 9, 3)
    text, answer, _ = schema.examples[1]
    assert [span.covered(text) for span in answer.spans if span.fragments] == ["antifungal agents"]


def test_a_file_from_windows_and_an_example_in_whole_words(tmp_path):
    path = tmp_path / "schema.toml"
    content = LABELS + '[[examples]]\ntext = "💊 cart art"\nspans = { art = "A" }\n'
    path.write_text(content, "utf-8-sig", newline="\r\n")
    assert Schema.load(path).examples[0].answer.spans == (Span(7, 10, "A"),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("labels = [", "not TOML"),
        ('labels = ["A"]', "`labels` is .* should be a table"),
        ('title = "x"', "`labels` is missing"),
        ("instruction = 'x'\n" + LABELS, "no key `instruction`"),
        ("version = 2\n" + LABELS, "Upgrade"),
        (LABELS + '[[links]]\nlabel = "x"\nfrom = ["A"]\nto = ["B"]', "number 1: the label 'B'"),
        (LABELS + '[[examples]]\ntext = "cart"\nspans = { art = "A" }', "'art' is not in"),
        (LABELS + '[[examples]]\ntext = "x"\nlinks = [3]', "is no link"),
        (LABELS + '[[quiz]]\nquestion = "?"\nchoices = ["a", "b"]\nanswer = "c"', "repeats one"),
    ],
)
def test_a_bad_schema_names_the_file_and_the_place(tmp_path, content, message):
    path = tmp_path / "schema.toml"
    path.write_text(content)
    with pytest.raises(InputError, match=f"schema.toml.*{message}"):
        Schema.load(path)


def test_a_schema_inferred_from_gold():
    assert Schema.infer(texts(2, 1)).links == Schema(SCHEMA).links
    with pytest.raises(InputError, match="has no labels"):
        Schema.infer(texts(2, 0))


def test_marking_relabelling_reshaping_and_undoing():
    draft = Draft(Schema(SCHEMA), [Span(0, 4, "DRUG")])
    draft.picked = draft.spans[0]
    draft.mark(Span(0, 4, "DOSE"))
    draft.mark(Span(2, 6, "DRUG"))
    assert draft.spans == (Span(0, 4, "DOSE"), Span(2, 6, "DRUG"))
    draft.picked = draft.spans[1]
    draft.mark(Span(2, 7, "DRUG"))
    draft.remove(draft.spans[0])
    assert draft.spans == (Span(2, 7, "DRUG"),)
    for _ in range(5):
        draft.undo()
    assert (draft.spans, draft.touched) == ((Span(0, 4, "DRUG"),), False)


def test_pairing_by_clicks_in_either_order():
    spans = [Span(n, n + 1, label) for n, label in enumerate(["DRUG", "DOSE", "DOSE", "DRUG"])]
    draft = Draft(Schema(SCHEMA), spans)
    for click in (0, 1, 2, 3, 3, 2, 3):  # a drug stays chosen; another drug takes its place
        draft.pair(spans[click])
    assert draft.links == (Link("has", 0, 1), Link("has", 0, 2), Link("has", 3, 2))
    for click in (0, 1):
        draft.pair(spans[click])
    assert draft.links == (Link("has", 0, 2), Link("has", 3, 2))


def test_links_between_equals_follow_the_order_of_clicks_and_the_chosen_label():
    kinds = [{"label": label, "from": ["P"], "to": ["P"]} for label in ("knows", "employs")]
    spans = [Span(0, 1, "P"), Span(2, 3, "P")]
    draft = Draft(Schema({"labels": {"P": ""}, "links": kinds}), spans)
    for span in spans[::-1]:
        draft.pair(span, "employs")
    assert (draft.links, draft.picked) == ((Link("employs", 1, 0),), None)
