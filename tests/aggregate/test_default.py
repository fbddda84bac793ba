"""What makes `auto` safe without gold, and how it learns from checks."""

from dataclasses import astuple, replace
from random import Random
from zlib import crc32

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from tiny import any_answer, spans, unit

import crowdlab
from crowdlab import Aggregator, Auto, Check, Corpus, Judgment, Span, Unit, evaluate
from crowdlab.aggregate.decode.tally import Roles, Tally
from crowdlab.aggregate.stages.scoring import Scorer
from crowdlab.aggregate.stages.selecting import Selector
from crowdlab.core.tags import TagSet
from crowdlab.datasets.simulate import SimulatedWorker, simulate
from crowdlab.inference.shards import InMemory

TEXT = "Mirel met Ossin in Tarnby Institute Press"
MIREL, OSSIN = (0, 5, "PER"), (10, 15, "PER")
INNER, OUTER = (19, 35, "ORG"), (19, 41, "ORG")


@pytest.fixture(scope="module")
def sample():
    return crowdlab.read("sample")


def with_worker(corpus, name, marks):
    """`marks` gives the worker's spans from a unit's position."""
    return Corpus(
        replace(each, judgments=(*each.judgments, Judgment(name, tuple(marks(position)))))
        for position, each in enumerate(corpus)
    )


def test_the_answer_depends_on_neither_order_nor_names(sample):
    rng = Random(0)
    names = dict(zip(sample.workers, rng.sample(sample.workers, len(sample.workers)), strict=True))

    def disguised(each):
        judgments = [replace(j, worker=names[j.worker]) for j in each.judgments]
        return replace(each, judgments=tuple(rng.sample(judgments, len(judgments))))

    shuffled = Corpus(map(disguised, rng.sample(list(sample), len(sample))))
    for known in ({}, sample[:30].gold):
        before, after = (Auto().fit(c, known=known).predict(c) for c in (sample, shuffled))
        assert {u.id: a.spans for u, a in before} == {u.id: a.spans for u, a in after}


def test_spans_of_one_label_nest_only_if_workers_nested_them():
    nested = unit("u", TEXT, **{worker: [INNER, OUTER] for worker in "abc"})
    assert Auto().fit_predict(Corpus([nested])).spans == [spans(INNER, OUTER)]
    rivals = unit("u", TEXT, a=[INNER], b=[INNER], c=[OUTER], d=[OUTER], e=[OUTER])
    assert Auto().fit_predict(Corpus([rivals])).spans == [spans(OUTER)]


def test_a_mention_that_all_marked_with_other_edges_is_kept():
    agreed = [unit(str(n), TEXT, **{worker: [MIREL] for worker in "abc"}) for n in range(20)]
    ragged = unit("u", TEXT, a=[INNER], b=[OUTER], c=[(26, 41, "ORG")])
    (kept,) = Auto().fit_predict(Corpus([*agreed, ragged])).spans[-1]
    assert kept.label == "ORG"


def test_words_that_all_marked_with_other_labels_are_kept():
    split = unit("u", TEXT, **{worker: [(0, 5, worker.upper())] for worker in "abc"})
    assert [span.ranges for span in Auto().fit_predict(Corpus([split])).spans[0]] == [((0, 5),)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(any_answer, min_size=1, max_size=3), st.integers(1, 3))
def test_what_everyone_marked_alike_comes_out_exactly_so(answers, workers):
    """With spans inside words, side by side, overlapping and in fragments."""
    text = "abc,defg,hij"
    corpus = Corpus(
        Unit(str(n), text, tuple(Judgment(f"w{k}", own) for k in range(workers)))
        for n, own in enumerate(answers)
    )
    assert Auto().fit_predict(corpus).spans == [tuple(sorted({*own})) for own in answers]


@pytest.mark.parametrize("method", ["auto", "majority", "hmm-crowd"])
def test_adjacent_spans_inside_a_word_follow_the_majority(method):
    parts, whole = [(0, 4, "X"), (4, 8, "X")], [(0, 8, "X")]
    units = [
        unit("parts", "Hausboot da", a=parts, b=parts, c=whole),
        unit("whole", "Hausboot da", a=parts, b=whole, c=whole),
    ]
    found = crowdlab.aggregator(method).fit_predict(Corpus(units))
    assert found.spans == [spans(*parts), spans(*whole)]


def test_stray_marks_do_not_outweigh_the_vote():
    """Ten workers agree on one name, and three more mark each of the other words."""

    def marks(worker):
        return [MIREL, *[(6, 9, "PER"), OSSIN, (16, 18, "PER")][worker % 4 :][:1]]

    corpus = Corpus(unit(str(n), TEXT, **{f"w{k}": marks(k) for k in range(10)}) for n in range(9))
    assert set(Auto().fit_predict(corpus).spans) == {spans(MIREL)}


def test_a_crowd_whose_edges_scatter_still_gets_an_answer():
    forms = [(a, b, "ORG") for a in (16, 19, 26) for b in (35, 41)]
    corpus = Corpus([unit("u", TEXT, idle=[], **{f"w{k}": [forms[k % 6]] for k in range(8)})])
    assert crowdlab.SimpleVote().fit_predict(corpus).spans == [()]
    assert Auto().fit_predict(corpus).spans[0][0] in spans(*forms[:2])


def test_the_rules_for_long_spans_set_in_gradually(sample):
    crowd = Auto().fit(sample).crowd_
    crowds = [replace(crowd, length=length) for length in np.arange(1, 9, 0.05)]
    scorers = [Scorer.of(each, 0.5) for each in crowds]
    rows = [
        [scorer.tempering, scorer.score.get("words", 0), *astuple(Selector.of(each, 0.5))]
        for scorer, each in zip(scorers, crowds, strict=True)
    ]
    assert np.abs(np.diff(rows, axis=0)).max() < 0.03
    assert rows[0][1] == 0 and rows[-1][1] > 0.3


class TestRules:
    @pytest.fixture
    def rules(self, sample):
        """Each of five gazetteers knows a fifth of the names."""
        names = sorted({u.text[s.start : s.end] for u in sample for s in u.gold.spans})

        def fired(each, number):
            own = names[number::5]
            return tuple(s for s in each.gold.spans if each.text[s.start : s.end] in own)

        return Corpus(
            replace(u, judgments=tuple(Judgment(f"rule{n}", fired(u, n)) for n in range(5)))
            for u in sample
        )

    def test_they_are_recognised_and_the_answer_says_so(self, rules):
        consensus = Auto().fit_predict(rules)
        assert evaluate(consensus).f1 > 0.98
        note = consensus.notes[0]
        assert "rule0, rule1" in note and "detect=false" in note

    def test_a_vote_that_they_empty_warns_with_the_cause(self, rules):
        note = crowdlab.aggregator("simple-vote").fit_predict(rules).notes[-1]
        assert "empty" in note and "--abstaining" in note

    def test_people_are_not_taken_for_rules_and_detection_can_be_turned_off(self, rules, sample):
        assert not Auto().fit(sample).crowd_.roles.abstaining
        assert Auto(detect=False).fit(rules).assumptions_ == []


def test_sparse_people_who_share_out_the_texts_are_no_rules(sample):
    """Each knows a fifth of the names, as the gazetteers do, but reads only some of the texts."""
    names = sorted({u.text[s.start : s.end] for u in sample for s in u.gold.spans})
    rng = Random(0)

    def judgments(each):
        for n in sorted(rng.sample(range(5), 3)):
            own = (s for s in each.gold.spans if each.text[s.start : s.end] in names[n::5])
            yield Judgment(f"w{n}", tuple(own))

    corpus = Corpus(replace(each, judgments=tuple(judgments(each))) for each in sample)
    assert Auto().fit(corpus).assumptions_ == []


@pytest.mark.parametrize("seed", range(3))
def test_a_worker_who_marks_at_random_is_named_and_changes_little(sample, seed):
    honest = simulate(sample, [SimulatedWorker(name, miss=0.2) for name in ("ana", "ben")])
    rng = Random(seed)

    def marks(n):
        words = sorted(rng.sample(honest.tokens[n].tolist(), 2))
        return (Span(*word, rng.choice(sample.labels)) for word in words)

    before, after = Auto().fit_predict(honest), Auto().fit_predict(with_worker(honest, "x", marks))
    assert evaluate(after).f1 > evaluate(before).f1 - 0.01
    assert "ignored: x." in after.notes[0] and not any("rules" in note for note in after.notes)


def test_a_worker_who_marks_every_token_is_named_and_changes_little(sample):
    honest = simulate(sample, [SimulatedWorker(name, miss=0.2) for name in ("ana", "ben")])
    spoiled = with_worker(
        honest, "flood", lambda n: (Span(*r, sample.labels[0]) for r in honest.tokens[n].tolist())
    )
    before, after = Auto().fit_predict(honest), Auto().fit_predict(spoiled)
    assert evaluate(after).f1 > evaluate(before).f1 - 0.01
    assert "ignored: flood." in after.notes[0]


class TestLearning:
    @pytest.fixture
    def misled(self):
        """Two workers leave out a title, which the third and the user include."""
        units = []
        for n in range(60):
            text = f"Then Doctor N{n} spoke"
            short, long = (12, len(text) - 6, "PER"), (5, len(text) - 6, "PER")
            units.append(unit(str(n), text, gold=[long], a=[short], b=[short], c=[long]))
        return Corpus(units)

    def test_checks_teach_how_long_spans_are(self, misled):
        model = Auto().fit(misled)
        taught = model.learn(misled, misled[:20].gold)
        assert evaluate(taught.predict(misled[20:])).f1 == 1
        assert evaluate(model.predict(misled[20:])).f1 == 0

    def test_known_units_and_whole_checks_teach_the_same(self, sample):
        known = sample[:30].gold
        checks = [Check(key, 0, len(sample[key].text), spans) for key, spans in known.items()]
        model = Auto().fit(sample)
        ways = model.learn(sample, known), model.learn(sample, checks=checks)
        tables = [each.candidates(sample) for each in (*ways, Auto().fit(sample, known=known))]
        assert tables[0].equals(tables[1]) and tables[0].equals(tables[2])
        assert not tables[0].equals(model.candidates(sample))

    def test_a_partly_decided_unit_teaches_only_what_was_decided(self):
        corpus = Corpus(unit(str(n), TEXT, a=[MIREL, INNER], b=[MIREL, INNER]) for n in range(40))

        def answer(end):
            checks = [Check(str(n), 0, end, spans(MIREL)) for n in range(30)]
            return Auto().fit(corpus).learn(corpus, checks=checks).predict(corpus).spans[-1]

        assert answer(end=9) == spans(MIREL, INNER)
        assert answer(end=len(TEXT)) == spans(MIREL)

    def test_what_was_learned_survives_saving_and_is_the_same_in_parts(self, sample, tmp_path):
        known = sample[:30].gold
        model, in_parts = Auto().fit(sample, known=known), Auto()
        model.save(tmp_path / "model")
        assert (
            Aggregator.load(tmp_path / "model").candidates(sample).equals(model.candidates(sample))
        )
        cut = sample.documents()[len(sample.documents()) // 2][0]
        in_parts.fit_shards(InMemory([sample[:cut], sample[cut:]]), known)
        assert in_parts.predict(sample).spans == model.predict(sample).spans


@pytest.mark.parametrize("checked", [0, 30])
def test_an_explanation_adds_up_to_what_decided(checked, sample):
    model = Auto().fit(sample, known=sample[:checked].gold)
    table = model.candidates(sample).query("0.1 < score < 0.9")
    assert set(table["chosen"]) == {False, True}
    for row in table[::5].itertuples():
        why = model.explain(sample, sample.positions[row.id], Span(row.start, row.end, row.label))
        lead = logit(row.score) - logit(row.threshold)
        assert why["evidence"].sum() == pytest.approx(lead, rel=0.2, abs=1e-3)
        assert ("caveat" in why.attrs) == ((lead >= 0) != row.chosen)
        assert ("checks" in set(why["kind"])) == bool(checked)


def test_a_caveat_names_what_overruled_the_score():
    agreed = [unit(str(n), TEXT, **{worker: [MIREL] for worker in "abcde"}) for n in range(20)]
    ragged = unit("ragged", TEXT, a=[INNER], b=[OUTER], c=[(26, 41, "ORG")])
    corpus = Corpus([*agreed, ragged])
    model = Auto().fit(corpus)
    (kept,) = model.predict(corpus).spans[-1]
    assert "every worker marked" in model.explain(corpus, 20, kept).attrs["caveat"]

    model.selector_ = Selector(1e-6, 0, 0, 0)  # which all three rivals reach
    kept = model.predict(corpus).spans[-1]
    loser, *_ = sorted({judgment.spans[0] for judgment in ragged.judgments} - {*kept})
    assert "overlaps a span" in model.explain(corpus, 20, loser).attrs["caveat"]
    assert "caveat" not in model.explain(corpus, 20, kept[0]).attrs


def test_the_majority_is_explained_with_equal_votes(sample):
    corpus = Corpus([*sample, unit("u", TEXT, w01=[MIREL], w02=[MIREL], w03=[], w04=[], w05=[])])
    why = crowdlab.Majority().fit(corpus).explain(corpus, len(sample), Span(*MIREL))
    votes = why["evidence"].to_numpy()
    assert (votes / votes[0]).tolist() == [1, 1, -1, -1, -1]


_runs = st.tuples(st.integers(0, 5), st.integers(1, 3), st.sampled_from("AB"))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sets(_runs, max_size=3), min_size=1, max_size=4))
def test_the_tally_against_brute_force(answers):
    marks = [[(2 * a, 2 * (a + n) - 1, label) for a, n, label in own] for own in answers]
    workers = {f"w{n}": own for n, own in enumerate(marks)}
    corpus = Corpus([unit("u", "a b c d e f g h", **workers)], labels=["A", "B"])
    tally = Tally(corpus, [TagSet(["A", "B"])], Roles(tuple(workers)), np.empty(0, np.int64))
    assert len(tally.keys) == len(set().union(*answers))
    for pair, (row, worker) in enumerate(zip(tally.span, tally.worker, strict=True)):
        ours = set(range(tally.spans.first[row], tally.spans.stop[row]))
        theirs = [(set(range(a, a + n)), label) for a, n, label in answers[worker]]
        exactly = (ours, "AB"[tally.spans.label[row]]) in theirs
        assert tally.exactly[pair] == exactly
        assert tally.overlaps[pair] == any(ours & tokens for tokens, _ in theirs)
        assert tally.longer[pair] == (any(ours < tokens for tokens, _ in theirs) and not exactly)
        assert tally.shorter[pair] == (any(ours > tokens for tokens, _ in theirs) and not exactly)


class TestManyLabels:
    @pytest.fixture
    def wide(self, sample):
        """Each of the sample's distinct mentions has one of 60 labels."""

        def relabelled(each):
            spans = (
                replace(s, label=f"L{crc32(s.covered(each.text).encode()) % 60}")
                for s in each.gold.spans
            )
            return replace(each, judgments=(), gold=Judgment("gold", tuple(spans)))

        crowd = [SimulatedWorker(f"w{n}", miss=0.25, confuse=0.1) for n in range(5)]
        return simulate(Corpus(map(relabelled, sample)), crowd)

    def test_the_chain_pools_the_rarest_and_the_answer_keeps_them(self, wide, tmp_path):
        model = Auto().fit(wide)
        assert model.confusion("w0").shape == (25, 25)
        consensus, vote = model.predict(wide), crowdlab.Majority().fit_predict(wide)
        assert evaluate(consensus).f1 > max(evaluate(vote).f1, 0.95)
        model.save(tmp_path / "model")
        assert Aggregator.load(tmp_path / "model").predict(wide).spans == consensus.spans

    def test_a_pooled_layer_works_beside_one_that_is_not(self, wide):
        whole = with_worker(wide, "topics", lambda n: [Span(0, len(wide[n].text), "TOPIC")])
        model = Auto(layers=[wide.labels, ["TOPIC"]], abstaining=["topics"]).fit(whole)
        assert [bool(layer.tagset.pooled) for layer in model.chain_.layers_] == [True, False]
        found = model.predict(whole).spans
        others = [tuple(s for s in spans if s.label != "TOPIC") for spans in found]
        assert evaluate(crowdlab.Consensus(wide, others)).f1 > 0.95

    def test_review_proposes_only_real_labels(self, wide):
        labels = Auto().fit(wide).candidates(wide)["label"]
        assert set(labels) <= set(wide.labels)
