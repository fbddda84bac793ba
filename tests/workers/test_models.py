"""Which models to keep, the errors that they share, and versions of a guideline."""

import csv
import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import unit

import crowdlab
from crowdlab import Corpus, Span
from crowdlab.cli import main
from crowdlab.collect.schema import Schema
from crowdlab.core.records import EXAMPLE
from crowdlab.ui.assessment_view import assessment
from crowdlab.workers.reference import Reference
from crowdlab.workspace import Workspace

WORDS = [(0, 4), (5, 9), (10, 14), (15, 19)]


def models(checked=100, texts=300, seed=0, **accuracy):
    """Each text has two spans among its four words, and a model is right on a share of words."""
    rng, units = np.random.default_rng(seed), []
    for number in range(texts):
        right = rng.permutation([True, True, False, False])
        marks = {name: right == (rng.random(4) < share) for name, share in accuracy.items()}
        answers = {
            name: [(*WORDS[n], "X") for n in np.flatnonzero(own)]
            for name, own in (marks | {"gold": right} if number < checked else marks).items()
        }
        text = " ".join(f"w{n:03d}" for n in rng.integers(1000, size=4))
        units.append(unit(str(number), text, **answers))
    return Corpus(units)


def savings(corpus, **options):
    return crowdlab.assess(corpus, method="simple-vote", **options).savings


def test_one_model_that_is_plainly_enough_is_kept_alone():
    found = crowdlab.assess(models(50, good=0.98, a=0.65, b=0.65, c=0.65))
    assert found.savings.keep == ("good",)
    assert found.savings.advice.startswith("Keep good. That saves 75% of the answers")
    assert found.verdicts["a"].startswith("You can do without a.")
    assert "no verdict" not in repr(found)


def test_a_dear_model_that_adds_nothing_is_dropped():
    corpus = models(a=0.9, b=0.9, c=0.9, dear=0.6)
    found = savings(corpus, costs={"dear": 7, "*": 1})
    assert found.keep == ("a", "b", "c")
    assert "saves 70% of the cost" in found.advice


def test_models_that_always_agree_need_only_a_small_sample():
    single = models(20, a=0.8)
    copies = (
        replace(each, judgments=tuple(replace(each.judgments[0], worker=w) for w in "abc"))
        for each in single
    )
    assert savings(Corpus(copies), costs="a=2,b=1,c=3").keep == ("b",)


def test_a_small_sample_without_a_difference_proves_nothing():
    flawless = models(8, 8, a=1, b=1, c=1).units
    others = [replace(each, id=f"u{each.id}") for each in models(0, a=0.8, b=0.8, c=0.8)]
    found = savings(Corpus([*flawless, *others]))
    assert (found.table["gap"] == 0).all()
    assert found.keep == ("a", "b", "c")
    assert found.advice.endswith("More checked texts may settle it.")


def test_a_subset_just_beyond_the_tolerance_is_seldom_advised():
    """Two of three are right 64.8% of the time, and one alone 4.8 points less often."""
    team = dict.fromkeys("abc", 0.6)
    kept = [savings(models(60, 60, seed, **team), tolerance=0.045) for seed in range(20)]
    assert sum(len(each.keep) == 1 for each in kept) <= 1
    assert sum((each.table["gap"][1:4] > -0.045).any() for each in kept) >= 10  # the naive rule


def test_the_paired_interval_covers_the_true_gap():
    covered = 0
    for seed in range(100):
        corpus = models(40, 40, seed, a=0.9, b=0.8)
        a, b = ({n: each.judgments[k].spans for n, each in enumerate(corpus)} for k in (0, 1))
        gold = dict(enumerate(corpus.gold.values()))
        found = Reference(corpus, {"gold": gold}, "exact").gap(a, b)
        covered += found["low"] <= 0.1 <= found["high"]
    assert 92 <= covered < 100


def test_a_subset_scores_as_its_own_consensus_does():
    corpus = models(a=0.9, b=0.8, c=0.7, d=0.6)
    for row in crowdlab.assess(corpus).savings.table.itertuples():
        own = corpus.without_workers({*"abcd"} - {*row.members})
        method = crowdlab.Auto() if len(row.members) > 1 else crowdlab.SimpleVote()
        assert row.f1 == pytest.approx(crowdlab.evaluate(method.fit_predict(own)).f1)


def test_twenty_models_need_few_fits():
    team = {f"m{n:02d}": 0.6 + n / 60 for n in range(20)}
    table = savings(models(30, 30, **team), costs={n: 1 + s for n, s in team.items()}).table
    assert (table["members"].map(len) > 1).sum() <= 13


@pytest.mark.parametrize("checked", [1, 2])
def test_hardly_any_sample_advises_no_saving(checked):
    found = crowdlab.assess(models(checked, 30, a=1, b=0.6, c=0.6))
    assert "Keep all 3" in repr(found) and "Keep all 3" in assessment(found)


def test_a_sample_without_spans_or_without_answers_is_explained():
    marked = {"a": [(0, 4, "X")], "b": [], "c": [(0, 4, "X")]}
    assert "nan" not in savings(Corpus(unit(str(n), "word", [], **marked) for n in range(6))).advice
    apart = crowdlab.assess(Corpus([unit("1", "word", []), unit("2", "ward", **marked)]))
    assert "did none of the checked texts" in repr(apart)


def test_people_and_a_model_that_stopped_early_are_in_no_subset():
    corpus = models(a=0.9, b=0.9, ana=0.9, late=0.9)
    cut = (replace(u, judgments=u.judgments[: 3 + (n < 30)]) for n, u in enumerate(corpus))
    assert savings(Corpus(cut), groups="people=ana").table["members"].iloc[0] == ("a", "b")


def test_the_sample_may_be_gold_a_file_an_expert_or_a_review(tmp_path, capsys):
    corpus = models(40, 40, good=0.98, a=0.65, b=0.65)
    blind, source = corpus.without_gold(), tmp_path / "in.jsonl"
    crowdlab.write(blind, source)
    work = Workspace(tmp_path / "work").choose(source)
    review, checked = work.review(), []
    review.check_sample()
    for rank in range(30):
        dispute = review.dispute(rank)
        checked.append(corpus[dispute.passage.unit.id])
        review.confirm(dispute, checked[-1].gold.spans)
    expert = (replace(u, gold=None, judgments=(replace(u.gold, worker="dr"),)) for u in checked)
    crowdlab.write(Corpus(expert), answers := tmp_path / "dr.jsonl")
    expected = crowdlab.assess(blind, sample=Corpus(checked).gold).savings.advice
    assert "30 checked texts" in expected
    for options in (
        [source, "--gold", answers],
        [source, answers, "--groups", "experts=dr"],
        ["--workspace", work.folder],
    ):
        assert main(["assess", *map(str, options)]) == 0
        assert expected in capsys.readouterr().out


def test_the_cost_that_answers_record_is_the_default():
    priced = (
        replace(u, judgments=tuple(replace(j, meta={"cost": n % 2 * 4}) for j in u.judgments))
        for n, u in enumerate(models(10, 10, a=0.9, b=0.9))
    )
    assert crowdlab.assess(Corpus(priced), costs="b=1").costs == {"a": 2, "b": 1}


TEXT = "It rained. Dr Ossin left Tarnby on Monday."
RIGHT = [(14, 19, "PER"), (25, 31, "LOC")]


def examples_in(found, labels):
    head = "[labels]\n" + "".join(f'{label} = ""\n' for label in labels)
    return Schema(tomllib.loads(head + found.examples)).examples


def test_only_errors_that_most_models_make_are_listed():
    answers = {
        "a": [(11, 19, "PER"), (25, 31, "ORG"), (35, 41, "LOC")],
        "b": [(14, 24, "PER"), (25, 31, "ORG")],
        "c": [(14, 19, "PER"), (25, 31, "ORG"), (3, 9, "LOC")],
    }
    found = crowdlab.assess(Corpus([unit("u", TEXT, RIGHT, **answers)]))
    assert found.shared_errors.drop(columns=["id", "example"]).to_numpy().tolist() == [
        ["boundary", "PER", "PER", 1, "Ossin"],
        ["wrong label", "LOC", "ORG", 1, "Tarnby"],
    ]
    (example,) = examples_in(found, ["PER", "LOC"])
    assert example.text == "Dr Ossin left Tarnby on Monday."
    assert example.answer.spans == (Span(3, 8, "PER"), Span(14, 20, "LOC"))
    assert "“Tarnby” is LOC, and not ORG." in example.note


def test_what_the_experts_dispute_is_no_error_and_no_example():
    corpus = Corpus([unit("u", TEXT, ana=RIGHT, ben=RIGHT[:1], a=[], b=[])])
    found = crowdlab.assess(corpus, "experts=ana,ben")
    assert (found.shared_errors["phrases"].tolist(), found.examples) == (["Ossin"], "")


@settings(max_examples=40, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "ab", 'q"', "\\", "\x7f", "\x1b", "é😀", "...", "\n", "北京"]),
            st.booleans(),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_a_pasted_example_has_just_the_experts_spans(words):
    text, right = "", []
    for word, marked in words:
        right += [(len(text), len(text) + len(word), "X")] * (marked and word != "\n")
        text += word + " "
    found = crowdlab.assess(Corpus([unit("u", text, right, a=[])]))
    for example in examples_in(found, "X"):
        starts = [n for n in range(len(text)) if text.startswith(example.text, n)]
        end, marked = len(example.text), [(s.start, s.end) for s in example.answer.spans]
        assert marked in [[(a - n, b - n) for a, b, _ in right if n <= a < n + end] for n in starts]


def test_words_that_recur_are_marked_each_time():
    corpus = Corpus([unit("u", "Ossin met Ossin.", [(0, 5, "X"), (10, 15, "X")], a=[])])
    assert examples_in(crowdlab.assess(corpus), "X")[0].answer.spans == corpus.gold["u"]


def test_a_text_that_was_an_example_scores_nobody():
    shown = replace(unit("shown", TEXT, RIGHT, a=RIGHT, b=[]), meta={EXAMPLE: True})
    found = crowdlab.assess(Corpus([shown, unit("u", TEXT + " ", RIGHT, a=[], b=RIGHT)]))
    assert found.table[["units", "f1"]].to_numpy().tolist() == [[1, 1], [1, 0]]
    assert set(found.savings.table["texts"]) == {1}


def test_users_text_stays_text_in_the_view():
    text = "<img src=x> is here."
    corpus = Corpus([unit("u", text, [(15, 19, "<b>")], **{"<i>": [], "b": []})])
    page = assessment(crowdlab.assess(corpus))
    assert "&lt;img src=x&gt; is here" in page and "<img" not in page and "<i>" not in page


TEXTS = [f"Mirel sold {n} pears in Tarnby." for n in range(30)]
NAMES = {"v1": [("Mirel", "PER")], "v2": [("Mirel", "PER"), ("Tarnby", "LOC")]}


def saved(path, rows):
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def gold_file(folder):
    rows = [{"text": text, "entities": NAMES["v2"]} for text in TEXTS]
    return saved(folder / "gold.jsonl", rows)


@pytest.mark.parametrize("field", ["prompt", "guideline", "prompt_version"])
@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("shape", ["replies", "quotes", "offsets", "files"])
def test_two_versions_are_compared_on_the_same_texts(tmp_path, field, ids, shape):
    def cells(text, pairs):
        if shape == "quotes":
            return [{"quote": words, "label": label} for words, label in pairs]
        spans = [
            {"start": text.find(w), "end": text.find(w) + len(w), "label": x} for w, x in pairs
        ]
        return [{"spans": spans} if shape == "offsets" else {"response": json.dumps(pairs)}]

    rows = [
        ({"id": f"t{n}"} if ids else {}) | {"text": text, "annotator": model, field: version} | own
        for n, text in enumerate(TEXTS)
        for model in ("gpt", "llama")
        for version, pairs in NAMES.items()
        for own in cells(text, pairs)
    ]
    files = {"a.csv" if shape == "quotes" else "a.jsonl": rows}
    if shape == "files":
        files = {f"{n}.jsonl": [r for r in rows if r[field] == v] for n, v in enumerate(NAMES)}
    paths = [saved(tmp_path / name, own) for name, own in files.items()]
    corpus = crowdlab.read(*paths, gold=gold_file(tmp_path))
    if (field, shape) == ("guideline", "offsets"):  # these may be people, who did the texts again
        assert (len(corpus), corpus.workers) == (30, ("gpt", "llama"))
        return
    assert (len(corpus), corpus.workers) == (30, ("gpt@v1", "gpt@v2", "llama@v1", "llama@v2"))
    found = crowdlab.assess(corpus, "models=gpt,llama", method="simple-vote")
    assert found.versions.index.tolist() == ["the consensus", "gpt", "llama"]
    assert found.versions["gap"].tolist() == pytest.approx([1 / 3] * 3)
    assert "Version v2 of the guideline is better than v1" in repr(found)


def test_a_whole_prompt_is_a_version_unless_it_asks_for_other_things(tmp_path):
    def read(answers, **options):
        rows = [
            {"text": text, "model": "gpt", "prompt": f"{prompt}: {text}", "entities": pairs}
            for text in TEXTS
            for prompt, pairs in answers.items()
        ]
        return crowdlab.read(saved(tmp_path / "a.jsonl", rows), **options)

    versions = {"Find names": NAMES["v1"], "Find all names": NAMES["v2"]}
    assert read(versions).workers == ("gpt@1", "gpt@2")
    assert len(read(versions, context="prompt")) == 60
    assert len(read({"Who": [("Mirel", "X")], "Where": [("Tarnby", "X")]})) == 60


def test_a_copy_that_is_spaced_differently_is_the_same_text(tmp_path):
    rows = [
        {"text": text.replace(" ", space), "model": "gpt", "prompt": version, "entities": pairs}
        for text in TEXTS
        for space, (version, pairs) in zip(" \xa0", NAMES.items(), strict=True)
    ]
    corpus = crowdlab.read(saved(tmp_path / "a.jsonl", rows))
    assert (len(corpus), corpus.workers) == (30, ("gpt@v1", "gpt@v2"))


def test_models_with_a_prompt_each_share_their_texts(tmp_path):
    rows = [
        {"text": text, "model": model, "prompt": f"As {model}, find names", "entities": NAMES["v2"]}
        for text in TEXTS
        for model in ("gpt", "llama")
    ]
    corpus = crowdlab.read(saved(tmp_path / "a.jsonl", rows))
    assert (len(corpus), corpus.workers) == (30, ("gpt", "llama"))


def test_two_runs_are_named_by_their_files_and_keep_their_failures(tmp_path):
    def run(name, version, failed):
        answer = {"worker": "gpt", "guideline": version}
        answer["spans"] = [{"start": 0, "end": 5, "label": "PER"}]
        rows = [
            {"id": str(n), "text": text, "annotations": [answer] * (n != failed)}
            | ({"broken_replies": ["gpt"]} if n == failed else {})
            for n, text in enumerate(TEXTS)
        ]
        return saved(tmp_path / f"{name}.jsonl", rows)

    corpus = crowdlab.read(run("first", "3fa2c91b", 0), run("second", "0bc4417e", 0))
    assert "unknown" not in str(corpus.report)
    crowdlab.write(corpus, tmp_path / "both.jsonl")
    found = crowdlab.assess(crowdlab.read(tmp_path / "both.jsonl", gold=gold_file(tmp_path)))
    assert all("1 broken answer" in found.verdicts[f"gpt@{v}"] for v in ("first", "second"))
    assert "Version second of the guideline is not shown to differ from first" in repr(found)
