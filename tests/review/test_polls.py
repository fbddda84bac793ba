import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import krippendorff
import numpy as np
import pytest

import crowdlab
from crowdlab import Auto, Corpus, Judgment, Link, Span, Unit
from crowdlab.metrics import Agreement
from crowdlab.review import Review

STORED = Path(__file__).parents[1] / "stored"
TEXT = "She denies chest pain after aspirin."
PAIN, DRUG = Span(11, 21, "SYMPTOM"), Span(28, 35, "DRUG")
AFTER = ("after", PAIN, DRUG)


def said(worker, presence, tone, linked, **more):
    pain = replace(PAIN, attributes={"presence": presence, **more})
    links = (Link("after", 0, 1),) * linked
    return Judgment(worker, (pain, DRUG), links, attributes={"tone": tone})


@pytest.fixture
def corpus():
    """The workers agree on every span."""
    differing = (
        said("ana", "absent", "calm", True),
        said("ben", "absent", "calm", True),
        said("chi", "present", "worried", False, note="Ana told me", checker="ben"),
    )
    alike = tuple(said(worker, "absent", "calm", True) for worker in ("ana", "ben", "chi"))
    return Corpus([Unit("alike", TEXT + "!", alike), Unit("differing", TEXT, differing)])


@pytest.fixture
def opened(corpus, tmp_path):
    return lambda **options: Review(corpus, Auto().fit(corpus), tmp_path / "d.sqlite", **options)


def state(review):
    answer = review.final().answer(1)
    return answer.spans[0].attributes.get("presence"), answer.attributes["tone"], answer.linked()


def poll(dispute, name):
    return next(each for each in dispute.polls if each.question.name == name)


def test_disputed_values_are_queued_decided_stored_and_undone(opened):
    review = opened()
    assert review.queue[["id", "start", "end"]].to_numpy().tolist() == [
        ["differing", 11, 21],
        ["differing", 0, 0],
    ]
    dispute = review.dispute(0)
    assert [p.question.name for p in dispute.polls if p.disputed] == ["tone", "presence", "link"]
    assert poll(dispute, "presence").votes == {"absent": ["ana", "ben"], "present": ["chi"]}
    assert state(review) == ("absent", "calm", [AFTER])

    for name, value in (("presence", "unsure"), ("tone", "worried"), ("link", False)):
        review.choose(dispute, poll(dispute, name), value)
    review = opened()
    assert state(review) == ("unsure", "worried", [])
    assert review.final().spans[1][0].attributes.confidences["presence"] == 1
    assert all(p.decided for p in review.dispute(0).polls if p.disputed)
    assert not review.outcome.checks

    review.confirm(review.dispute(review.locate(2)))
    review.undo(2)  # the confirmation repeated it
    assert state(review) == ("unsure", "calm", []) and not review.queue["done"].any()


def test_a_confirmation_vouches_only_for_the_values_of_its_place(opened):
    def certain(review):
        answer = review.final().answer(1)
        values = answer.spans[0].attributes.confidences | answer.attributes.confidences
        return [name for name in ("presence", "tone") if values[name] == 1]

    for rank, name in enumerate(("presence", "tone")):
        review = opened()
        review.confirm(review.dispute(rank))
        assert certain(review) == [name] and review.queue["done"].sum() == 1
        assert opened().queue["done"].sum() == 1
        review.undo()


def test_a_decided_value_follows_its_span_and_can_be_taken_away(opened):
    review = opened()
    dispute = review.dispute(0)
    review.choose(dispute, poll(dispute, "presence"), "present")
    review.redraw(dispute, PAIN, 17, 21)
    assert state(review) == ("present", "calm", [("after", Span(17, 21, "SYMPTOM"), DRUG)])
    review.choose(dispute, poll(review.dispute(0), "presence"), None)
    assert state(opened())[0] is None


def test_a_decision_on_a_span_leaves_its_values_open_and_a_confirmation_does_not(opened):
    review = opened()
    review.accept(review.dispute(0), PAIN)
    assert review.final().spans[1][0].attributes.confidences["presence"] == 2 / 3
    review.confirm(review.dispute(0))
    assert review.final().spans[1][0].attributes.confidences["presence"] == 1


def test_taking_a_worker_takes_their_values_but_not_their_notes(opened):
    review = opened()
    review.take(review.dispute(0), "chi")
    assert state(review) == ("present", "worried", [])
    assert "note" not in review.final().spans[1][0].attributes


def test_gold_that_is_used_gives_its_values(corpus):
    gold = said("gold", "present", "angry", False)
    corpus = Corpus(
        [
            replace(corpus[0], gold=said("gold", "absent", "calm", True)),
            replace(corpus[1], gold=gold),
        ]
    )
    model = Auto().fit(corpus)
    assert state(Review(corpus, model, use_gold=True)) == ("present", "angry", [])
    assert state(Review(corpus, model)) == ("absent", "calm", [AFTER])


def test_a_gold_that_uses_a_flag_says_no_where_it_is_silent():
    raised = replace(PAIN, attributes={"negated": True})
    judgments = tuple(Judgment(worker, (raised,)) for worker in "ab")
    for other, expected in ((raised, False), (PAIN, True)):
        golds = Judgment("gold", (PAIN,)), Judgment("gold", (other,))
        corpus = Corpus(Unit(str(n), f"{TEXT}{n}", judgments, g) for n, g in enumerate(golds))
        final = Review(corpus, Auto().fit(corpus), use_gold=True).final()
        assert final.spans[0][0].attributes == {"negated": expected}


def test_a_release_has_the_values_and_names_nobody(corpus, tmp_path):
    corpus = Corpus(
        [
            replace(corpus[0], gold=Judgment("gold", (PAIN,), attributes={"tone": "angry"})),
            corpus[1],
        ]
    )
    made = crowdlab.release(corpus, tmp_path / "out", split="train=1")
    written = (tmp_path / "out" / "train.jsonl").read_text()
    with_gold, voted = map(json.loads, written.splitlines())
    assert with_gold["attributes"] == {"tone": "angry"}
    assert with_gold["spans"][0]["attributes"] == {"presence": "absent"}
    assert voted["attribute_confidences"] == {"tone": 2 / 3}
    assert voted["spans"][0]["attribute_confidences"] == {"presence": 2 / 3}
    assert (
        not re.search(r"(?i)\b(ana|ben|chi)\b", written + made.card) and "checker" not in made.card
    )
    assert "| presence: absent | 2 | 2 |" in made.card
    assert "| tone | text | nominal alpha | 0.00 |" in made.card


@pytest.mark.parametrize("version", [2, 3])
def test_stored_models_and_decisions_keep_their_links_and_values(version, tmp_path):
    """Each release made its files from this corpus. The reviewer turned the first text's link
    round, and in version 3 chose its tone too."""
    corpus = crowdlab.read(STORED / "linked.jsonl")
    model = crowdlab.Aggregator.load(STORED / f"aggregator-{version}-links.safetensors")
    decisions = shutil.copy(STORED / f"decisions-{version}-links.sqlite", tmp_path)
    expected = json.loads((STORED / f"linked-{version}.json").read_text())
    final = Review(corpus, model, decisions).final()
    found = [[k.head, k.tail, round(k.confidence, 6)] for own in final.links[:4] for k in own]
    assert found == expected and found[0] == [1, 0, 1]
    assert final.attributes[0] == {"tone": "calm" if version == 2 else "angry"}


def standoff(folder):
    """By a parser of this test's own: each span's (name, value) pairs, by text and offsets."""
    found = {}
    for path in folder.glob("*.ann"):
        lines = [line.split("\t") for line in path.read_text().splitlines() if line]
        places = {
            key: tuple(map(int, re.findall(r"\d+", rest)))
            for key, rest, *_ in lines
            if key[0] == "T"
        }
        for key, rest, *_ in lines:
            if key[0] in "AN":
                name, target, value = rest.split()
                found.setdefault((path.stem, places[target]), set()).add((name, value))
    return found


@pytest.mark.real_data
def test_an_ontology_corpus_goes_from_brat_through_review_and_back(data_folder, tmp_path):
    source = data_folder.parent / "exports" / "brat" / "eco-collectf"
    given = {each.name: standoff(each) for each in source.iterdir() if each.is_dir()}
    corpus = crowdlab.read(source)
    crowdlab.write(corpus, tmp_path / "all", "brat")
    for worker, own in given.items():
        again = standoff(tmp_path / "all" / worker)
        assert Counter(map(frozenset, again.values())) == Counter(map(frozenset, own.values()))

    review = Review(corpus, Auto().fit(corpus))
    disputes = map(review.dispute, range(len(review.queue)))
    dispute, asked = next(
        (d, p) for d in disputes for p in d.polls if p.question.name == "Reference" and p.disputed
    )
    review.choose(dispute, asked, "brat_eco:ECO:9999999")
    review.confirm(dispute)
    crowdlab.write(final := review.final(), tmp_path / "final", "brat")
    written = standoff(tmp_path / "final")
    assert len(written) == sum(bool(s.attributes) for own in final.spans for s in own)
    place = dispute.passage.unit.id, (asked.target.start, asked.target.end)
    assert ("Reference", "brat_eco:ECO:9999999") in written.pop(place)
    same = [
        (own, [each[at] for each in given.values() if at in each]) for at, own in written.items()
    ]
    for own, theirs in (pair for pair in same if pair[1]):
        assert {name for name, _ in own} >= {name for each in theirs for name, _ in each}


@pytest.mark.real_data
def test_agreement_on_ontology_ids_is_that_of_an_independent_count(data_folder):
    source = data_folder.parent / "exports" / "brat" / "eco-collectf"
    given = [standoff(each) for each in source.iterdir() if each.is_dir()]
    ids = [
        {at: tuple(sorted(v for n, v in own if n == "Reference")) for at, own in each.items()}
        for each in given
    ]
    places = sorted(set().union(*ids))
    codes = {v: n for n, v in enumerate({v for each in ids for v in each.values() if v})}
    table = np.array([[codes.get(each.get(at), np.nan) for at in places] for each in ids])
    ours = Agreement(crowdlab.read(source)).by_question(exact=True).loc["Reference"]
    assert ours["items"] == ((~np.isnan(table)).sum(axis=0) > 1).sum()
    assert ours["alpha"] == pytest.approx(krippendorff.alpha(table, level_of_measurement="nominal"))
