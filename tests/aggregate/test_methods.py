"""What every aggregation method must do."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tiny import spans, unit

import crowdlab
from crowdlab import Aggregator, Corpus, InputError, evaluate
from crowdlab.datasets.simulate import SimulatedWorker, simulate
from crowdlab.storage.models import read_aggregator, write_aggregator

ANY_LABELS = ["auto", "majority", "dawid-skene", "mace", "ds-hmm", "hmm-crowd", "bsc-seq"]
TOKEN_METHODS = [*ANY_LABELS, "id-hmm"]
EVERY = [*TOKEN_METHODS, "simple-vote", "experience-vote", "crf-ma"]
TEXT = "Mirel met Ossin in Tarnby"
MIREL, OSSIN, TARNBY = (0, 5, "PER"), (10, 15, "PER"), (19, 25, "PER")


@pytest.fixture(scope="module")
def sample():
    return crowdlab.read("sample")


def answer(method, *units, labels=(), workers=(), **settings):
    corpus = Corpus(units, labels=labels, workers=workers)
    model = crowdlab.aggregator(method, **settings)
    consensus = model.fit_predict(corpus)
    assert consensus.posteriors is None or np.isfinite(consensus.posteriors).all()
    assert all(0 <= span.confidence <= 1 for each in consensus.spans for span in each)
    assert model.workers_["judgments"].sum() == sum(len(each.judgments) for each in units)
    return consensus.spans


@pytest.mark.parametrize("method", EVERY)
class TestDegenerateCrowds:
    def test_one_worker_on_one_unit_is_believed(self, method):
        assert answer(method, unit("u", TEXT, a=[MIREL, TARNBY])) == [spans(MIREL, TARNBY)]

    def test_no_spans_at_all(self, method):
        assert answer(method, unit("u", TEXT, a=[], b=[])) == [()]
        assert answer(method, unit("u", TEXT, a=[], b=[]), labels=["PER"]) == [()]

    def test_an_unused_label_and_an_idle_worker(self, method):
        labels = ["PER"] if method == "id-hmm" else ["PER", "LOC"]
        agreed = unit("u", TEXT, a=[MIREL], b=[MIREL])
        assert answer(method, agreed, labels=labels, workers=["c"]) == [spans(MIREL)]

    def test_total_disagreement_invents_nothing(self, method):
        (found,) = answer(method, unit("u", TEXT, a=[MIREL], b=[OSSIN], c=[TARNBY]))
        assert set(found) <= set(spans(MIREL, OSSIN, TARNBY))

    def test_empty_texts_and_units_that_nobody_saw(self, method):
        units = unit("e", "", a=[]), unit("u", TEXT, a=[MIREL], b=[MIREL]), unit("s", " ", a=[])
        assert answer(method, *units) == [(), spans(MIREL), ()]
        assert answer(method, unit("e", "", a=[])) == [()]


@pytest.mark.parametrize("method", TOKEN_METHODS)
def test_a_unit_that_nobody_saw_gets_no_spans(method):
    units = unit("u", TEXT, a=[MIREL], b=[MIREL]), unit("unseen", TEXT)
    assert answer(method, *units) == [spans(MIREL), ()]


@pytest.mark.parametrize("method", ["auto", "majority", "hmm-crowd"])
def test_two_of_three_win_and_one_of_three_loses(method):
    split = unit("u", TEXT, a=[MIREL, OSSIN], b=[MIREL, TARNBY], c=[OSSIN, TARNBY])
    assert answer(method, split) == [spans(MIREL, OSSIN, TARNBY)]
    assert answer(method, unit("u", "Rain fell", a=[(0, 4, "PER")], b=[], c=[])) == [()]


def test_the_votes_ties_and_confidence():
    tied = unit("u", TEXT, a=[MIREL, (10, 15, "ZOO")], b=[(10, 15, "ANT")])
    for judgments in (tied.judgments, tied.judgments[::-1]):
        (found,) = answer("majority", replace(tied, judgments=judgments))
        assert found == spans(MIREL, (10, 15, "ANT"))
        assert [span.confidence for span in found] == [0.5, 0.5]


@pytest.mark.parametrize("method", TOKEN_METHODS)
def test_adjacent_spans_stay_apart(method):
    apart = [MIREL, (6, 11, "PER")]
    units = [unit(str(n), "Mirel Ossin ran", a=apart, b=apart, c=apart) for n in range(3)]
    assert answer(method, *units)[0] == spans(*apart)


@pytest.mark.parametrize("method", ANY_LABELS)
class TestWhatBioCannotHold:
    def test_overlapping_labels_are_layered(self, method):
        nested = [(0, 14, "ORG"), (8, 14, "LOC")]
        units = [unit(str(n), "Bank of Tarnby fell", a=nested, b=nested) for n in range(2)]
        assert answer(method, *units)[0] == spans(*nested)

    def test_fragments_and_edges_inside_a_token_come_back(self, method):
        text = "left or sore arm, a megatarnby"
        marked = [(0, 16, "X", ((0, 4), (13, 16))), (24, 30, "X")]
        assert answer(method, unit("u", text, a=marked, b=marked, c=marked)) == [spans(*marked)]


def test_one_slip_does_not_part_two_labels_and_is_counted():
    units = [unit(str(n), TEXT, a=[MIREL, (19, 25, "LOC")], b=[MIREL]) for n in range(60)]
    units.append(unit("slip", TEXT, a=[MIREL, (0, 9, "LOC")], b=[MIREL]))
    model = crowdlab.HMMCrowd()
    (note,) = model.fit_predict(Corpus(units)).notes
    assert len(model.layers_) == 1
    assert note.endswith("the longer: 1.")
    assert len(crowdlab.Auto(layers=[["PER"], ["LOC"]]).fit(Corpus(units)).chain_.layers_) == 2
    with pytest.raises(InputError, match="must name each"):
        crowdlab.Auto(layers=[["PER"]]).fit(Corpus(units))


def test_a_discontinuous_span_is_counted_once_however_many_layers():
    marked = [(0, 25, "PER", ((0, 5), (19, 25))), (0, 15, "ORG")]
    model = crowdlab.Auto()
    (note,) = model.fit_predict(Corpus([unit("u", TEXT, a=marked)])).notes
    assert len(model.chain_.layers_) == 2
    assert note.endswith("fragment by fragment: 1.")


def test_id_hmm_refuses_several_labels(sample):
    with pytest.raises(InputError, match="one label"):
        crowdlab.IDHMM().fit(sample)


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene", "hmm-crowd", "bsc-seq"])
def test_silence_is_no_evidence_from_sources_that_abstain(method, sample):
    rules = [SimulatedWorker(f"rule{n}", miss=0.7) for n in range(5)]
    corpus = simulate(sample, rules)
    names = [rule.name for rule in rules]
    scores = evaluate(crowdlab.aggregator(method, abstaining=names).fit_predict(corpus))
    assert scores.recall > 0.7  # some rule marks 83% of the spans; three of five mark 16%
    assert scores.precision > 0.9


@pytest.mark.parametrize("method", ANY_LABELS)
def test_no_method_reads_gold_or_depends_on_the_order_of_workers(method, sample):
    shuffled = Corpus(replace(u, gold=None, judgments=u.judgments[::-1]) for u in sample)
    model = crowdlab.aggregator(method)
    assert model.fit_predict(sample).spans == model.fit_predict(shuffled).spans


def test_auto_halves_the_votes_errors_on_a_poor_crowd(sample):
    crowd = [SimulatedWorker("good", miss=0.05)]
    crowd += [SimulatedWorker(f"lazy{n}", skip=0.3, miss=0.3, confuse=0.1) for n in range(4)]
    corpus = simulate(sample, crowd)
    auto, vote = (
        evaluate(crowdlab.aggregator(m).fit_predict(corpus)) for m in ("auto", "majority")
    )
    assert 1 - auto.f1 < (1 - vote.f1) / 2


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene", "hmm-crowd"])
def test_a_higher_threshold_keeps_a_subset(method, sample):
    model = crowdlab.aggregator(method).fit(sample)
    low, high = (model.predict(sample, threshold=each) for each in (0.1, 0.95))
    for few, many in zip(high.spans, low.spans, strict=True):
        pieces = [{(s.label, piece) for s in each for piece in s.ranges} for each in (few, many)]
        assert pieces[0] <= pieces[1]
    assert high.to_frame()["confidence"].min() >= 0.95 - 1e-9
    assert evaluate(low).recall > evaluate(high).recall


@pytest.mark.parametrize("method", ["dawid-skene", "hmm-crowd", "auto"])
def test_known_units_teach_the_model_whom_to_trust(method):
    def judged(n):
        right, wrong = [(0, 7, "ORG")], [(0, 7, "LOC")]
        return unit(str(n), f"Name{n:03} won", gold=right, expert=right, a=wrong, b=wrong)

    corpus = Corpus(map(judged, range(40)))
    known, rest = dict(list(corpus.gold.items())[:25]), corpus[25:]
    model = crowdlab.aggregator(method)
    assert evaluate(model.fit(corpus).predict(rest)).f1 == 0
    assert evaluate(model.fit(corpus, known=known).predict(rest)).f1 == 1


def test_known_units_keep_their_answer_even_with_a_label_that_nobody_used():
    corpus = Corpus([unit("u", TEXT, a=[MIREL]), unit("v", TEXT, a=[MIREL])])
    consensus = crowdlab.Auto().fit_predict(corpus, known={"u": spans((19, 25, "LOC"))})
    assert consensus.spans[0] == spans((19, 25, "LOC"))


def test_tuning_reports_every_setting_and_picks_the_best(sample):
    known = dict(list(sample.gold.items())[:60])
    best, table = crowdlab.tune(crowdlab.DawidSkene(smoothing=500), sample, known)
    assert table["smoothing"].tolist() == [500, 0.01, 0.1, 1]
    assert best.smoothing == table.loc[table["f1"].idxmax(), "smoothing"] != 500


def test_auto_adds_no_span_that_careful_workers_all_left_out():
    """Only the first of two ages is wanted, which no model of the words can tell."""
    age = [(2, 13, "AGE")]
    text = "A 24-year-old met a 24-year-old today"
    units = [unit(str(n), text, a=age, b=age, c=age) for n in range(40)]
    assert set(answer("auto", *units)) == {spans(*age)}


def test_auto_keeps_unanimous_labels_among_many(sample):
    def tagged(number):
        words = [
            (start, end, f"T{(number + start) % 40}")
            for start, end in sample.tokens[number].tolist()
        ]
        return unit(str(number), sample[number].text, gold=words, a=words, b=words)

    assert evaluate(crowdlab.Auto().fit_predict(Corpus(map(tagged, range(20))))).f1 == 1


def test_explain_gives_each_workers_pull(sample):
    model = crowdlab.Auto().fit(sample)
    position, span = next(
        (position, span)
        for position, each in enumerate(sample)
        for span in each.gold.spans
        if position and any(not any(map(span.overlaps, j.spans)) for j in each.judgments)
    )
    evidence = model.explain(sample, position, span).set_index("source")["evidence"]
    for judgment in sample[position].judgments:
        if span in judgment.spans:
            assert evidence[judgment.worker] > 0
        elif not any(map(span.overlaps, judgment.spans)):
            assert evidence[judgment.worker] <= 0.01
    assert evidence["text"] > 0


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("mace", "restarts", 0),
        ("mace", "seed", -1),
        ("id-hmm", "horizon", 1),
        ("crf-ma", "sharpness", 0),
        ("crf-ma", "max_iter", "many"),
    ],
)
def test_a_bad_setting_is_named(method, name, value):
    with pytest.raises(InputError, match=f"`{name}` is {value!r}"):
        answer(method, unit("u", TEXT, a=[MIREL]), **{name: value})


@pytest.mark.parametrize("method", ["auto", "crf-ma"])
def test_an_interrupted_refit_leaves_no_half_model(method, sample):
    def interrupt(done, total):
        raise KeyboardInterrupt

    model = crowdlab.aggregator(method).fit(sample[:10])
    with pytest.raises(KeyboardInterrupt):
        model.fit(sample[10:20], progress=interrupt)
    for use in (lambda: model.predict(sample), lambda: model.workers_):
        with pytest.raises(InputError, match="not fitted"):
            use()


def test_a_refit_on_shards_keeps_no_earlier_links(sample, tmp_path):
    for name, model in {"new": crowdlab.Auto(), "used": crowdlab.Auto().fit(sample[:20])}.items():
        crowdlab.aggregate_shards(model, sample[20:40], tmp_path / name)
    assert (tmp_path / "used").read_bytes() == (tmp_path / "new").read_bytes()


class TestSavedModels:
    @pytest.mark.parametrize("method", ANY_LABELS)
    def test_a_loaded_model_predicts_identically(self, method, sample, tmp_path):
        model = crowdlab.aggregator(method).fit(sample, known=dict(list(sample.gold.items())[:30]))
        model.save(tmp_path / "model")
        loaded = Aggregator.load(tmp_path / "model")
        assert loaded.predict(sample).to_frame().equals(model.predict(sample).to_frame())
        assert loaded.predict(sample).links == model.predict(sample).links
        assert loaded.workers_.equals(model.workers_)

    @pytest.mark.parametrize("method", ["auto", "dawid-skene", "mace", "hmm-crowd", "bsc-seq"])
    def test_unseen_workers_get_the_prior(self, method, sample):
        model = crowdlab.aggregator(method).fit(sample[:100])
        batch = simulate(sample[100:], [SimulatedWorker(f"new{n}") for n in range(3)])
        assert evaluate(model.predict(batch)).f1 > 0.9

    @pytest.mark.parametrize("method", ["auto", "crf-ma"])
    def test_a_new_label_goes_to_the_vote(self, method, sample):
        ana, ran = (0, 3, "NEW"), (4, 7, "NEW")
        batch = Corpus([unit("u", "Ana ran", w01=[ana], w02=[ana, ran], w03=[])])
        found = crowdlab.aggregator(method).fit(sample[:10]).predict(batch)
        assert found.spans == [spans(ana)]
        assert found.notes[-1].endswith("does not know, and went to a plain vote: 3.")

    def test_a_model_loads_from_the_home_folder(self, sample, tmp_path, monkeypatch):
        monkeypatch.setenv("HOME", str(tmp_path))
        model = crowdlab.Majority().fit(sample[:10])
        model.save("~/model")
        assert Aggregator.load("~/model").workers_.equals(model.workers_)

    @pytest.mark.parametrize(
        "name", ["aggregator-1-auto", *(f"aggregator-{version}" for version in (1, 2, 3, 4))]
    )
    def test_every_version_opens(self, name):
        model = Aggregator.load(Path(__file__).parents[1] / "stored" / f"{name}.safetensors")
        assert model.predict(Corpus([unit("u", TEXT, a=[MIREL], b=[MIREL])])).spans == [
            spans(MIREL)
        ]

    def test_a_model_of_version_1_keeps_its_quality_on_a_small_batch(self, sample, tmp_path):
        """That version's file held the chain alone."""
        crowdlab.Auto().fit(sample).save(path := tmp_path / "model")
        del (record := read_aggregator(path))["state"]["stages"]
        write_aggregator(record | {"version": 1}, path)
        assert evaluate(Aggregator.load(path).predict(sample[90:])).f1 > 0.92

    def test_a_model_of_version_3_keeps_what_it_learned(self):
        model = Aggregator.load(
            Path(__file__).parents[1] / "stored" / "aggregator-3-taught.safetensors"
        )
        units = [unit("u", f"{TEXT} Institute Press", a=[MIREL, OSSIN], b=[MIREL], c=[TARNBY])]
        found = model.candidates(Corpus(units))["confidence"].tolist()
        assert found == pytest.approx(
            [0.7931677, 0.6771613, 0.1623597], abs=1e-4
        )  # as that version gave them

    @pytest.mark.parametrize(
        ("damage", "message"),
        [
            (lambda record: record.update(version=5), "Upgrade crowdlab"),
            (lambda record: record["state"]["judgments"].append(["extra", 1]), "damaged"),
            (lambda record: record.pop("state"), "damaged"),
        ],
    )
    def test_a_newer_or_damaged_file_is_refused(self, damage, message, sample, tmp_path):
        crowdlab.Auto().fit(sample).save(path := tmp_path / "model")
        damage(record := read_aggregator(path))
        write_aggregator(record, path)
        with pytest.raises(InputError, match=message):
            Aggregator.load(path)
