"""From texts and a schema to answers: what is asked, what it costs, and what comes back."""

import json
import shutil
import threading
from pathlib import Path

import httpx2
import jsonschema
import pytest
from chat_mock import marks_names, reply
from hypothesis import given, settings
from hypothesis import strategies as st

import crowdlab
from crowdlab import Corpus, Judgment, Span, Unit
from crowdlab.cli import main
from crowdlab.collect import Schema
from crowdlab.collect.models.prompt import Prompt
from crowdlab.io.lines import parse_unit, unit_line
from crowdlab.workers import Assessment

STORED = Path(__file__).parents[1] / "stored"
QUESTIONS = {
    "labels": {"PER": "A person", "LOC": "A place"},
    "attributes": [
        {"name": "role", "choices": ["host", "guest"], "of": ["PER"]},
        {"name": "negated"},
    ],
    "text_labels": [{"name": "topic", "choices": ["travel", "other"]}],
}


@pytest.fixture
def ask(mock):
    def ask(texts, said=None, schema="schema.toml", **options):
        mock.answer = mock.answer if said is None else lambda seen: reply(said)
        texts = Corpus([Unit("t", texts)]) if isinstance(texts, str) else texts
        return crowdlab.annotate(texts, schema, "m", base_url=mock.url, **options)

    return ask


def span(text, label="PER", **attributes):
    return {"text": text, "label": label} | ({"attributes": attributes} if attributes else {})


def test_each_model_is_a_worker_and_a_rerun_asks_nothing(mock, run):
    run("--model other --prices m=1/10,other=0/0")
    first, corpus = Path("answers.jsonl").read_bytes(), crowdlab.read("answers.jsonl")
    assert corpus.workers == ("m", "other")
    assert [unit.id for unit in corpus] == [f"t{n}" for n in range(6)]
    assert {j.spans for u in corpus for j in u.judgments} == {
        (Span(20, 23, "PER"), Span(28, 31, "PER"))
    }
    meta = corpus[0].judgments[0].meta
    assert (meta["input_tokens"], meta["output_tokens"], meta["cost"]) == (200, 20, 0.0004)
    assert "Stored replies: 12" in run("--model other --prices m=1/10,other=0/0")
    assert (len(mock.seen), Path("answers.jsonl").read_bytes()) == (12, first)


def test_only_a_change_that_the_model_would_see_asks_again(mock, run):
    def version():
        return crowdlab.read("answers.jsonl")[0].judgments[0].meta["guideline"]

    run()
    schema, first = Path("schema.toml").read_text(), version()
    Path("schema.toml").write_text(f'title = "Names"  # for people\n{schema}', newline="\r\n")
    run()
    assert (len(mock.seen), version()) == (6, first)
    Path("schema.toml").write_text(schema.replace("A person", "A person, but no pet"))
    run()
    assert len(mock.seen) == 12
    assert version() != first
    run("--set temperature=0 --set response_format=null --set reasoning_effort=low")
    assert len(mock.seen) == 18
    body = mock.seen[-1].body
    assert (body["temperature"], body["reasoning_effort"]) == (0, "low")
    assert "response_format" not in body
    assert mock.seen[-1].headers["content-type"] == "application/json"


def test_the_limit_can_go_under_its_newer_name(mock, run):
    run("--set max_tokens=null --max-tokens 70")
    body = mock.seen[0].body
    assert (body["max_completion_tokens"], "max_tokens" in body) == (70, False)


def test_the_first_store_still_answers(project):
    """This fails too if the prompt's wording changes, which would make every user pay again."""
    shutil.copy(STORED / "replies-1.sqlite", "crowdlab-replies.sqlite")
    texts = Corpus([Unit("a", "Take aspirin daily."), Unit("b", "Stop heparin.")])
    offline = httpx2.MockTransport(lambda request: httpx2.Response(401))
    found = crowdlab.annotate(
        texts, "medication", "m", base_url="http://127.0.0.1/v1", transport=offline
    )
    assert found["a"].judgments == (Judgment("m", (Span(5, 12, "MED_NAME"),)),)
    assert found["b"].meta == {"broken_replies": ["m"]}


def test_requests_run_side_by_side(mock, run):
    five = threading.Barrier(5)
    mock.answer = lambda seen: (len(mock.seen) > 1 and five.wait(30), marks_names(seen))[1]
    run("--concurrency 5")
    assert len(mock.seen) == 6
    assert not five.broken


def test_a_dry_run_states_the_cost_and_sends_nothing(mock, run):
    said = run("--prices unused=1/1,m=1000000/0 --dry-run")
    tokens = said.partition("with about ")[2].split()[0]
    assert f"at a cost of about {tokens}.0000" in said
    assert not mock.seen
    assert not Path("answers.jsonl").exists()


def test_the_budget_holds_over_reruns_and_buys_the_start_of_the_sample(mock, run):
    """Each reply costs 0.2, and might have cost 0.5."""
    for _ in range(2):
        assert "must fit --budget" in run("--prices m=0/10000 --max-tokens 50 --budget 1")
        assert len(mock.seen) == 3
    answered = {unit.id for unit in crowdlab.read("answers.jsonl") if unit.judgments}
    assert answered == {unit.id for unit in crowdlab.audit(crowdlab.read("texts.jsonl"))[:3]}
    assert "have cost 1.2000" in run("--prices m=0/10000 --max-tokens 50 --budget 2")
    assert len(mock.seen) == 6


@pytest.mark.parametrize(
    "flags, told",
    [
        ("--budget 5", "needs each model's prices"),
        ("--prices m=1", "prices of input and output"),
        ("--prices m=1/-1", "prices of input and output"),
        ("--prices typo=1/1", "'m' has none"),
        ("--model n --prices m=1/1", "'n' has none"),
        ("--prices m=1/1 --budget nan", "budget"),
        ("--concurrency 0", "greater than 0"),
        ("--set model=big", "cannot change model"),
        ("--set hot", "is not NAME=VALUE"),
        ("--examples texts.jsonl", "no marked text"),
        ("--replies answers.jsonl", "two outputs"),
        ("--replies schema.toml", "not a database"),
    ],
)
def test_bad_options_are_refused_before_any_request(flags, told, mock, run):
    assert told in run(flags, code=2)
    assert not mock.seen


def test_someones_work_in_the_output_is_noticed_before_any_request(mock, run):
    Path("answers.jsonl").write_text('{"id": 1, "text": "Ana", "spans": [], "links": []}')
    assert "--force" in run(code=2)
    assert not mock.seen


def test_a_long_text_is_cut_between_sentences_and_joined_again(mock, ask):
    text = "".join(f"😀 on day {n} we saw Ana again!\n\n" for n in range(9))
    gold = Judgment("gold", (Span(0, len(text), "LOC"),))  # which must not keep it whole
    (unit,) = ask(Corpus([Unit("t", text, gold=gold)]), min_tokens=20)
    assert len(mock.seen) == 3
    assert "".join(sorted(seen.text for seen in mock.seen)) == text
    (answer,) = unit.judgments
    assert [each.covered(text) for each in answer.spans] == ["Ana"] * 9
    assert answer.meta["input_tokens"] == 600


def test_one_failed_piece_fails_its_text(mock, ask):
    mock.answer = lambda seen: reply("", "length") if "day 8" in seen.text else marks_names(seen)
    text = "".join(f"on day {n} we saw Ana again!\n\n" for n in range(9))
    assert ask(text, min_tokens=20)[0].judgments == ()


def test_a_text_that_recurs_is_asked_once_and_a_blank_one_never(mock, ask):
    found = ask(Corpus([Unit("a", "Ana"), Unit("b", "Ana"), Unit("c", " ")]))
    assert [len(unit.judgments[0].spans) for unit in found] == [1, 1, 0]
    assert len(mock.seen) == 1


def test_an_empty_list_is_a_vote_for_nothing(ask):
    assert ask("It rains.", '```json\n{"spans": []}\n```')[0].judgments == (Judgment("m"),)


def test_foreign_labels_and_invented_quotes_are_reported(ask):
    said = {"spans": [span("Ana", "per"), span("Acme", "ORG"), span("Zoltan")]}
    found = ask("Ana left Acme.", said)
    (answer,) = found[0].judgments
    assert answer.spans == (Span(0, 3, "PER"),)
    assert (answer.meta["outside_schema"], answer.meta["invented_quotes"]) == (["ORG"], ["Zoltan"])
    assert "not in the schema. 1 case: 't', by m: 'ORG'" in str(found.report)


WORDS = st.sampled_from(["Ana", "a … n", "Ana … Ben", " … ", "PER", "", "\ud83d", "host", "\x00"])
KEYS = st.sampled_from(["spans", "text", "label", "attributes", "start", "role", "topic", "PER"])
VALUES = st.recursive(
    WORDS | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)
SPANS = st.fixed_dictionaries(
    {"text": WORDS, "label": WORDS},
    optional={"start": VALUES, "attributes": st.dictionaries(KEYS | WORDS, VALUES, max_size=2)},
)


@settings(max_examples=300)
@given(VALUES | st.fixed_dictionaries({"spans": st.lists(SPANS), "attributes": VALUES}))
def test_no_reply_can_block_the_output(said):
    """A reply is stored, so one that raised an error would do so in every rerun."""
    schema, text = Schema(QUESTIONS), "Ana and Ben"
    if found := Prompt(schema, []).read(reply(json.dumps(said))[2], text):
        answer = Judgment("m", (*found.spans,), meta={"lost": found.invented + found.foreign})
        schema.check(answer)
        parse_unit(json.loads(unit_line(Unit("t", text, (answer,))))).check()


def test_the_store_may_lie_in_a_folder_of_answers(words, run):
    words[3] = "out/answers.jsonl"
    run()
    assert crowdlab.read("out").counts()["judgments"] == 6


def test_attributes_are_asked_for_and_checked(mock, ask):
    spans = [
        span("Ana", role="host", negated=True),
        span("Rome", "LOC", role=None, negated=False),
        span("Ben", role="cook", negated=False),
    ]
    said = {"spans": spans, "attributes": {"topic": "travel"}}
    (answer,) = ask("Ana flew to Rome with Ben.", said, Schema(QUESTIONS))[0].judgments
    assert [s.attributes for s in answer.spans] == [{"role": "host", "negated": True}, None, None]
    assert answer.attributes == {"topic": "travel"}
    assert answer.meta["outside_schema"] == ["role=cook"]
    shape = mock.seen[0].body["response_format"]["json_schema"]["schema"]
    (fault,) = jsonschema.Draft202012Validator(shape).iter_errors(said)
    assert fault.instance == "cook"
    assert '["host", "guest"]' in mock.seen[0].body["messages"][0]["content"]


def test_a_model_that_answers_as_the_examples_do_gives_their_spans(mock, ask):
    schema = Schema.load("medication")
    ask("Hello.", schema=schema)
    system, *shown, last = mock.seen[0].body["messages"]
    assert last == {"role": "user", "content": "Hello."}
    assert all(words in system["content"] for words in (*schema.labels.values(), "share the word"))
    bare = Schema({"labels": schema.labels})
    for example, question, answer in zip(schema.examples, shown[::2], shown[1::2], strict=True):
        (found,) = ask(question["content"], answer["content"], bare)[0].judgments
        assert found.spans == tuple(sorted(example.answer.spans))


def test_an_example_may_list_words_that_recur():
    spans = [["Rome", "LOC"], ["Rome", "LOC"], ["Rome Ana", "PER"], ["Ana", "PER"]]
    example = {"text": "Ana in Rome, Rome Ana", "spans": spans}
    (found,) = Schema(QUESTIONS | {"examples": [example]}).examples
    assert [each.start for each in found.answer.spans] == [7, 13, 13, 18]


def test_examples_count_in_no_score(mock, run):
    """The model is right wherever it is asked, and wrong on the examples if it were asked."""
    right = Judgment("gold", (Span(20, 23, "PER"), Span(28, 31, "PER")))
    other = Judgment("gold", (Span(20, 23, "LOC"),))
    texts = crowdlab.read("texts.jsonl")
    gold = Corpus(Unit(u.id, u.text, gold=other if u.id < "t2" else right) for u in texts)
    crowdlab.write(gold, "gold.jsonl")
    crowdlab.write(Corpus([Unit("renamed", gold[0].text + " ", gold=other)]), "examples.jsonl")
    with Path("schema.toml").open("a") as schema:
        schema.write('[[examples]]\ntext = "day 1 we all saw Ana and Ben"\nspans = {Ana = "LOC"}')
    assert "count in no score. 2 cases" in run("--model n --examples examples.jsonl")
    assert {seen.text for seen in mock.seen} == {unit.text for unit in texts[2:]}
    assert json.loads(mock.seen[0].body["messages"][4]["content"])["spans"] == [span("Ana", "LOC")]

    corpus = crowdlab.read("answers.jsonl", gold="gold.jsonl")
    model = crowdlab.Majority().fit(corpus)
    assert crowdlab.evaluate(model.predict(corpus)).f1 == 1
    assert set(Assessment(corpus).table["f1"].dropna()) == {1}
    final = model.predict(corpus, known=corpus.gold)
    assert final.spans[:2] == [other.spans] * 2  # the dataset still gets the checked answers
    assert main(["report", "answers.jsonl", "--gold", "examples.jsonl", "-o", "report.html"]) == 0


def test_a_passage_that_many_texts_have_gives_none_away(mock, run):
    with Path("schema.toml").open("a") as schema:
        schema.write('[[examples]]\ntext = "we all saw Ana and Ben."')
    run()
    assert len(mock.seen) == 6


@pytest.mark.parametrize("name", ["texts.jsonl", "texts.csv"])
def test_the_sample_drawn_before_is_the_sample_afterwards(name, words, run):
    texts = [f"{'so ' * (n % 7)}we saw Ana {n % 50} times." for n in range(60)]  # ten recur
    lines = [json.dumps({"text": text}) for text in texts] if "json" in name else ["text", *texts]
    Path(name).write_text("\n".join(lines))
    words[1] = name
    assert main(["audit", name, "-o", "sample.jsonl", "--spans", "8"]) == 0
    run("--model n")
    before = [json.loads(line) for line in Path("sample.jsonl").read_text().splitlines()]
    after = crowdlab.audit(crowdlab.read("answers.jsonl"), spans=len(before))
    assert 8 < len(before) < 20
    assert [(each["id"], each["text"]) for each in before] == [(u.id, u.text) for u in after]

    words[1] = "sample.jsonl"  # a trial on the sample shares its replies with the whole run
    assert f"{words[-1].split('/')[2]}: 0." in run("--model n --dry-run")
    marked = (line | {"spans": [{"start": 0, "end": 2, "label": "PER"}]} for line in before)
    Path("sample.jsonl").write_text("\n".join(map(json.dumps, marked)))
    corpus = crowdlab.read("answers.jsonl", gold="sample.jsonl")
    assert corpus.gold.keys() == {each["id"] for each in before}
    found = crowdlab.estimate(crowdlab.Majority().fit(corpus), corpus, corpus.gold)
    assert found.units == len(before)
