import json
from dataclasses import replace
from itertools import permutations, product, starmap

import pytest
from tiny import unit

from crowdlab import Corpus, InputError, aggregator, read, write
from crowdlab.cli import main
from crowdlab.datasets.simulate import make_crowd, simulate
from crowdlab.metrics import Agreement, Diagnosis
from crowdlab.workers import WorkerAnalysis
from crowdlab.workspace import Workspace

COMMON, MIDDLING, RARE = "ATTRIBUTE", "MED_NAME", "MED_TYPE"
LOC, ORG = (0, 6, "LOC"), (0, 6, "ORG")


@pytest.fixture(scope="module")
def sample():
    return read("sample")


def pilot(sample, size=5, seed=0, everyone=None, **own):
    """Careful annotators, with these changes to everyone or to some of them."""
    crowd = make_crowd(careful=size, seed=seed)
    crowd = [replace(each, **(everyone or {}) | own.get(each.name, {})) for each in crowd]
    return simulate(sample, crowd, per_unit=size, seed=seed).without_gold()


def one_after_another(*corpora):
    return Corpus(
        replace(each, id=f"{number}-{each.id}")
        for number, corpus in enumerate(corpora)
        for each in corpus
    )


def advice(corpus):
    found = Diagnosis(corpus).problems.query("current").astype(object).fillna("")
    return {(each.worker, *sorted([each.label, each.given])) for each in found.itertuples()}


def flagged(corpus):
    flags = WorkerAnalysis(corpus, aggregator("majority").fit(corpus)).flags
    return set(zip(flags["worker"], flags["flag"], strict=True))


@pytest.mark.parametrize(
    ("planted", "expected"),
    [
        ({}, set()),
        ({"everyone": {"mixes": (COMMON, MIDDLING, 0.3)}}, {("", COMMON, MIDDLING)}),
        ({"w02": {"mixes": (RARE, COMMON, 0.4)}}, {("w02", COMMON, RARE)}),
    ],
    ids=["nothing", "guideline", "person"],
)
def test_exactly_what_was_planted_is_found_in_18_of_20_seeds(sample, planted, expected):
    found = (advice(pilot(sample, 3, seed, **planted)) for seed in range(100, 120))
    assert sum(each == expected for each in found) >= 18


def test_a_gap_and_a_habit_are_told_apart_in_one_pilot_and_only_the_person_is_flagged(sample):
    corpus = pilot(
        sample, everyone={"mixes": (COMMON, MIDDLING, 0.3)}, w02={"mixes": (RARE, COMMON, 0.6)}
    )
    assert advice(corpus) == {("", COMMON, MIDDLING), ("w02", COMMON, RARE)}
    assert flagged(corpus) == {("w02", "confuses two labels")}


def test_two_camps_are_a_gap_and_flag_nobody(sample):
    camp = {"mixes": (COMMON, MIDDLING, 0.6)}
    corpus = pilot(sample, w01=camp, w02=camp)
    assert advice(corpus) == {("", COMMON, MIDDLING)} and not flagged(corpus)


def test_nobody_is_flagged_where_most_have_a_confusion_of_their_own():
    def text(number):
        usual, odd = (0, 6, f"L{number % 4}"), (0, 6, f"M{number % 4}")
        return unit(
            str(number),
            "Tarnby",
            **{f"w{n}": [usual] for n in range(5)} | {f"w{number % 4}": [odd]},
        )

    corpus = Corpus(map(text, range(80)))
    assert len(Diagnosis(corpus).gaps) == 4 and not flagged(corpus)


def test_a_rare_phrase_that_splits_the_annotators_is_a_gap_with_its_example():
    clear = {name: [(0, 6, "LOC")] for name in "abcdef"}
    split = clear | {name: [] for name in "abc"}
    corpus = Corpus(
        unit(str(n), "Europe won", **split) if n % 10 == 0 else unit(str(n), "Tarnby won", **clear)
        for n in range(200)
    )
    (gap,) = Diagnosis(corpus).gaps.itertuples()
    assert (gap.kind, gap.places, gap.phrases, gap.example) == (
        "missed",
        20,
        "Europe",
        "[Europe] won",
    )


def test_a_nested_label_is_not_confused_with_the_one_around_it():
    both = [(0, 12, "ORG"), LOC]
    corpus = Corpus(unit(str(n), "Tarnby Mills", a=both, b=both, c=both[:1]) for n in range(20))
    assert Diagnosis(corpus).problems[["worker", "kind", "label"]].to_numpy().tolist() == [
        ["c", "missed", "LOC"]
    ]


def test_the_causes_add_up_to_the_marks_that_a_second_annotator_lacks(sample):
    corpus = pilot(sample, everyone={"boundary": 0}, w02={"mixes": (RARE, COMMON, 0.6)})
    pairs = [pair for each in corpus for pair in permutations(each.judgments, 2)]
    lacking = sum(len({*a.spans} - {*b.spans}) for a, b in pairs) / sum(
        len(a.spans) for a, _ in pairs
    )
    assert Diagnosis(corpus).causes.to_numpy().sum() == pytest.approx(lacking, abs=0.002)


def test_checked_answers_show_a_habit_where_nobody_shares_a_text():
    corpus = Corpus(
        unit(f"{name}{n}", "Tarnby", [LOC], **{name: [ORG if name == "c" else LOC]})
        for n in range(20)
        for name in "abc"
    )
    assert Diagnosis(corpus).problems.empty and not Diagnosis(corpus).summary()
    assert flagged(corpus) == {("c", "confuses two labels")}


@pytest.mark.parametrize("rounds", [None, "1-450, 451-"])
@pytest.mark.parametrize(
    "fault",
    [
        {"everyone": {"mixes": (COMMON, MIDDLING, 0.3)}},
        {"w02": {"mixes": (RARE, COMMON, 0.5)}},
        {"w02": {"skip": 0.6}},
        {"w02": {"miss": 1, "spurious": 0.15}},
    ],
)
def test_a_fault_that_has_ended_gets_no_advice_and_no_flag(sample, rounds, fault):
    early = [pilot(sample, seed=seed, **fault) for seed in range(3)]
    assert advice(one_after_another(*early))
    corpus = read(one_after_another(*early, pilot(sample, seed=3)), rounds=rounds)
    assert not advice(corpus) and not flagged(corpus) and len(Diagnosis(corpus).problems)


def test_a_person_who_keeps_a_confusion_that_the_others_dropped_is_named(sample):
    mixes = {"mixes": (COMMON, MIDDLING, 0.4)}
    both = one_after_another(pilot(sample, everyone=mixes), pilot(sample, seed=1, w03=mixes))
    assert advice(read(both, rounds="151-")) == {("w03", COMMON, MIDDLING)}


@pytest.fixture(params=["nested", "table", "prodigy"])
def two_passes(tmp_path, request):
    """The same texts twice. In the pilot, Cem takes places for organisations."""

    def line(stage, number, name):
        span = {
            "start": 0,
            "end": 6,
            "label": "ORG" if (name, stage) == ("cem", "pilot") else "LOC",
        }
        own = {
            "nested": {"id": number, "annotator": name, "info": {"stage": stage}, "spans": [span]},
            "table": {"id": number, "annotator": name, "stage": stage, **span},
            "prodigy": {"_input_hash": number, "_task_hash": number, "_annotator_id": name}
            | {"meta": {"stage": stage}, "spans": [span], "answer": "accept"},
        }
        return json.dumps({"text": f"Tarnby won {number}", **own[request.param]})

    lines = starmap(line, product(("pilot", "main"), range(20), ("ana", "ben", "cem")))
    (path := tmp_path / "in.jsonl").write_text("\n".join(lines))
    return path, {"nested": "info.stage", "table": "stage", "prodigy": "meta.stage"}[request.param]


def test_a_field_names_the_rounds_and_replaced_answers_count_in_their_own(two_passes):
    corpus = read(two_passes[0], columns={"round": two_passes[1]}, groups="old=ana,cem")
    found = Diagnosis(corpus)
    assert found.trends.to_dict("list") == {"pilot": [1], "main": [0]} and found.habits.empty
    assert found.progress["agreement"].round(2).tolist() == [0.33, 1, 0, 1]
    assert "old, agreement (span F1) went from 0.00 in round pilot to 1.00" in " ".join(
        found.summary()
    )


def test_the_command_follows_the_rounds(two_passes, capsys):
    main(["agreement", str(two_passes[0]), "--columns", f"round={two_passes[1]}", "--by", "round"])
    assert [line.split()[1:3] for line in capsys.readouterr().out.splitlines()[1:]] == [
        ["pilot", "0.33"],
        ["main", "1.00"],
    ]


def test_the_findings_advise_on_the_guideline_with_an_example(sample, tmp_path):
    write(pilot(sample, everyone={"mixes": (COMMON, MIDDLING, 0.3)}), tmp_path / "in.jsonl")
    work = Workspace(tmp_path / "work").choose(str(tmp_path / "in.jsonl"), method="majority")
    found = work.findings().groupby("topic")["finding"].agg(" ".join)
    assert (
        f"guideline. Annotators differ between {COMMON} and {MIDDLING}" in found["What to do next"]
    )
    assert "retrain" not in found["What to do next"] and "[" in found["What to do next"]


@pytest.mark.parametrize(
    ("rounds", "names"),
    [
        ("1-100, 101-150", ["1-100", "101-150"]),
        ("101", ["1-100", "101-150"]),
        (["1–20", "91-999"], ["1-20", "21-90", "91-150"]),
    ],
)
def test_ranges_cut_the_texts_into_rounds(sample, rounds, names):
    assert Agreement(read(sample, rounds=rounds)).by_round().index.tolist() == names


@pytest.mark.parametrize("rounds", ["0-5", "9-5", "1-50,40-90", "151-", "first"])
def test_ranges_that_do_not_fit_are_refused(sample, rounds):
    with pytest.raises(InputError, match="is no range of the 150 texts"):
        read(sample, rounds=rounds)


def test_a_column_named_round_keeps_a_person_s_two_answers_apart(tmp_path):
    rows = ["text,worker,start,end,label,round", "Tarnby won,a,0,6,ORG,1", "Tarnby won,a,0,6,LOC,2"]
    (tmp_path / "in.csv").write_text("\n".join(rows))
    rounds = Diagnosis(read(tmp_path / "in.csv")).rounds
    labels = {name: [*part.to_frame()["label"]] for name, part in rounds.items()}
    assert labels == {"1": ["ORG"], "2": ["LOC"]}


def test_a_field_that_nothing_has_is_refused(sample):
    with pytest.raises(InputError, match="'week'"):
        read(sample, columns={"round": "week"})


@pytest.mark.parametrize("rounds", [None, "201-"])
def test_a_real_pilot_gets_no_advice_on_what_ended_in_its_first_phase(data_folder, rounds):
    corpus = read(data_folder / "crowds/nemo-pilot.jsonl", rounds=rounds, groups="b=w00[7-9],w01*")
    assert {("w008", "GPE", "LOC"), ("w010", "GPE", "LOC")} <= advice(corpus[:200])
    assert not advice(corpus) and not flagged(corpus)
    if rounds:
        assert "0.67 in round 1-200 to 0.82" in " ".join(Diagnosis(corpus).summary())
