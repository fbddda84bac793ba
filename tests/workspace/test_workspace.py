"""The workspace carries choices and decisions from one notebook to the next."""

import json
import shutil
from pathlib import Path

import pytest
from tiny import unit
from ui_helpers import disputed

import crowdlab
from crowdlab import Corpus, InputError, Span
from crowdlab.cli import main
from crowdlab.workspace import Workspace, fits

STORED = Path(__file__).parents[1] / "stored"
MIREL, TARNBY = Span(2, 7, "PER"), Span(16, 22, "LOC")


@pytest.fixture
def work(tmp_path):
    (tmp_path / "project").mkdir()
    source = disputed(tmp_path / "project" / "export.jsonl")
    return Workspace(tmp_path / "project" / "work").choose(source, "majority")


def reject_tarnby(work):
    review = work.review()
    review.reject(review.dispute(0), TARNBY)
    review.take(review.dispute(0), "c")


def test_everything_carries_on_even_after_the_project_moves(work, tmp_path):
    work.choose(options={"worker_names": {"a": "ana"}})
    work.exclude(["d"])
    assert work.consensus.spans[0] == (MIREL, TARNBY)
    reject_tarnby(work)
    (tmp_path / "project").rename(tmp_path / "moved")

    later = Workspace(tmp_path / "moved" / "work")
    assert (later.method, later.corpus.workers) == ("majority", ("ana", "b", "c"))
    assert later.known == {"u1": (MIREL,)}
    assert later.consensus.spans[0] == (MIREL,)


def test_a_newer_export_inherits_decisions_and_the_sample_disturbs_nothing(work, tmp_path):
    work.exclude(["d"])
    reject_tarnby(work)
    work.choose("sample")
    assert (work.excluded, work.known) == ([], {})
    work.choose(disputed(tmp_path / "newer.jsonl"))
    assert (work.excluded, list(work.known)) == (["d"], ["u1"])


def unrelated(path):
    answers = {"d": [(0, 5, "PER")], "e": []}
    crowdlab.write(Corpus([unit("u1", "Velka sang", **answers)]), path)
    return path


def test_nothing_leaks_into_another_project_and_nothing_is_lost(work, tmp_path):
    first = work.sources[0]
    work.choose(
        options={"label_names": {"PER": "NAME"}}, method="auto", settings={"abstaining": ["a"]}
    )
    work.exclude(["d"])
    reject_tarnby(work)
    work.choose(unrelated(tmp_path / "other.jsonl"))
    assert (work.project, work.excluded, work.options, work.settings) == ("other", [], {}, {})
    assert work.decisions().empty and work.corpus.workers == ("d", "e")
    work.exclude(["e"])
    work.choose(first)
    assert (work.project, work.excluded, len(work.decisions())) == ("export", ["d"], 2)
    assert (work.corpus.labels, work.settings) == (("LOC", "NAME"), {"abstaining": ["a"]})
    assert work.projects().loc["other", "excluded"] == ["e"]


def test_a_file_that_is_overwritten_with_other_texts_is_another_project(work):
    work.exclude(["d"])
    source = unrelated(work.sources[0])
    assert work.corpus.workers == ("d", "e") and "exclusion of d" in work.describe()
    assert work.choose(source).project == "export-2"
    assert work.projects().loc["export", "excluded"] == ["d"]


def test_the_same_texts_can_be_a_project_of_their_own(work):
    work.exclude(["d"])
    work.choose(work.sources, project="second team")
    assert work.excluded == [] and work.switch("export").excluded == ["d"]


def test_a_decision_follows_a_label_that_is_renamed_and_renamed_back(work):
    work.choose(options={"label_names": {"PER": "NAME"}})
    reject_tarnby(work)
    for options, label in [({"label_names": {"PER": "WHO"}}, "WHO"), ({}, "PER")]:
        assert work.choose(options=options).consensus.spans[0] == (Span(2, 7, label),)


def test_a_table_without_ids_keeps_its_decisions_when_a_text_is_added_at_the_top(tmp_path):
    rows = ["Ossin sat,a,0,5,PER", "Ossin sat,b,0,5,LOC"]
    path, header = tmp_path / "table.csv", "text,worker,start,end,label"
    path.write_text("\n".join([header, *rows]))
    work = Workspace(tmp_path / "work").choose(path, "majority")
    review = work.review()
    review.take(review.dispute(0), "b")
    assert list(work.known) == ["1"]
    path.write_text("\n".join([header, "Mirel ran,a,0,5,PER", "Mirel ran,b,0,5,PER", *rows]))
    assert work.known == {"2": (Span(0, 5, "LOC"),)}
    assert work.consensus.spans == [(Span(0, 5, "PER"),), (Span(0, 5, "LOC"),)]


def test_there_is_a_way_back_from_excluding_everyone(tmp_path):
    stored = {"version": 1, "sources": [str(disputed(tmp_path / "export.jsonl"))]}
    (tmp_path / "workspace.json").write_text(json.dumps(stored | {"excluded": {"own": [*"abcd"]}}))
    work = Workspace(tmp_path)
    with pytest.raises(InputError, match="Every worker is excluded"):
        work.fit()
    assert set(work.exclude([])["change"]) == {"added"}


def test_saved_labels_say_what_they_were_made_from(work, tmp_path):
    work.choose(options={"worker_names": {"a": "a@example.org", "d": "d@example.org"}})
    work.exclude(["d@example.org"])
    reject_tarnby(work)
    work.export(tmp_path / "out.jsonl")
    about = (tmp_path / "out.jsonl.about.txt").read_text()
    assert "method: majority; excluded workers: 1; review decisions: 2" in about
    assert "@" not in about + (tmp_path / "out.jsonl").read_text("utf-8")
    named = work.export(tmp_path / "out.jsonl", marked_by=True)
    assert named.spans[0][0].meta["marked_by"][0] == "a@example.org"


def test_excluding_tells_what_changed_and_can_be_undone(work):
    changed = work.exclude(["a", "b"])
    assert changed[["id", "change", "span"]].to_numpy().tolist() == [["u1", "removed", "Tarnby"]]
    assert work.exclude([])["change"].tolist() == ["added"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda work: work.choose("absent.jsonl"), "absent.jsonl"),
        (lambda work: work.choose(method="best"), "Choose one of"),
        (lambda work: work.choose(method="trust-vote"), "trust"),
        (lambda work: work.choose(options={"ofsets": "lf"}), "no option"),
        (lambda work: work.exclude(["a", "b", "c", "d"]), "no judgments"),
        (lambda work: work.choose(settings={"speed": 1}), "other settings"),
        (lambda work: work.choose("sample", project="../up"), "cannot name"),
        (lambda work: work.switch("absent"), "no project"),
        (lambda work: work.exclude(["zed"]), "no worker"),
        (lambda work: work.rename("export", "Sample"), "has the name"),
        (lambda work: work.rename("export", "../up"), "cannot name"),
        (lambda work: work.remove("absent"), "no project"),
        (lambda work: work.restore("export"), "no project"),
        (lambda work: work.set_team("experts=zed"), "no annotator's name matches"),
        (lambda work: work.set_team("experts=a", margin=20), "share from 0 to 1"),
    ],
)
def test_a_change_that_fails_changes_nothing(work, change, words):
    before = (work.folder / "workspace.json").read_bytes(), repr(work), work.corpus
    with pytest.raises(InputError, match=words):
        change(work)
    assert ((work.folder / "workspace.json").read_bytes(), repr(work), work.corpus) == before


def test_two_open_notebooks_keep_each_other_s_work(work, tmp_path):
    other = Workspace(work.folder)
    work.exclude(["d"])
    other.choose(method="simple-vote")
    reject_tarnby(work)
    later = Workspace(work.folder)
    assert (later.excluded, later.method) == (["d"], "simple-vote")
    assert other.export(tmp_path / "out.jsonl").spans[0] == (MIREL,)


def test_a_dataframe_carries_on(work, tmp_path):
    frame = work.corpus.to_frame()
    Workspace(tmp_path / "other").choose(frame)
    assert Workspace(tmp_path / "other").corpus.units == work.corpus.units


def test_the_export_never_replaces_the_input(work):
    with pytest.raises(InputError, match="part of your input"):
        work.export(work.sources[0])


def test_a_slow_fit_is_reused_until_its_data_changes(work, monkeypatch):
    monkeypatch.setattr(fits, "WORTH_KEEPING", 0)
    expected = work.choose(method="hmm-crowd").consensus.spans
    fitted, fit = [], crowdlab.HMMCrowd.fit
    monkeypatch.setattr(crowdlab.HMMCrowd, "fit", lambda *a, **k: fitted.append(1) or fit(*a, **k))

    assert Workspace(work.folder).consensus.spans == expected
    assert not fitted
    source = Path(work.sources[0])
    source.write_text(source.read_text("utf-8").replace("Ossin", "Ossim"), "utf-8")
    Workspace(work.folder).fit()
    assert fitted


@pytest.mark.parametrize(("version", "project"), [(1, "own"), (2, "export"), (3, "pilot")])
def test_each_stored_format_opens_whole_and_unchanged(tmp_path, version, project):
    folder = tmp_path / "work"
    folder.mkdir()
    files = "own" if version == 1 else "export"
    shutil.copy(STORED / f"workspace-{version}.json", folder / "workspace.json")
    shutil.copy(STORED / f"decisions-{version}.sqlite", folder / f"decisions-{files}.sqlite")
    reviewed = unit("u", "Mirel met Ossin in Tarnby", a=[(10, 15, "PER")], d=[])
    source = disputed(tmp_path / "export.jsonl")
    crowdlab.write(Corpus([*crowdlab.read(source), reviewed]), source)
    before = {path: path.read_bytes() for path in folder.iterdir()}

    work = Workspace(folder)
    assert (work.method, work.corpus.workers) == ("majority", ("ana", "b", "c"))
    assert work.known == {"u": (Span(0, 5, "PER"), Span(19, 25, "LOC"))}
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    count = len(work.decisions())
    work.choose("sample").choose(shutil.copy(source, tmp_path / "newer.jsonl")).review().undo()
    assert (work.project, work.excluded, len(work.decisions())) == (project, ["d"], count - 1)


def test_the_first_format_finds_the_files_that_it_had_forgotten(tmp_path):
    stored = {"version": 1, "sources": ["sample"], "excluded": {"own": ["d"], "sample": ["w01"]}}
    (tmp_path / "workspace.json").write_text(json.dumps(stored))
    shutil.copy(STORED / "decisions-1.sqlite", tmp_path / "decisions-own.sqlite")
    crowdlab.write(
        Corpus([unit("u", "Mirel met Ossin in Tarnby", a=[], d=[])]), tmp_path / "a.jsonl"
    )
    work = Workspace(tmp_path)
    assert work.excluded == ["w01"]
    assert work.choose(unrelated(tmp_path / "other.jsonl")).excluded == []
    assert (work.choose(tmp_path / "a.jsonl").excluded, list(work.known)) == (["d"], ["u"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps({"version": 4, "new": 1}), "Upgrade crowdlab"),
        (json.dumps({"version": 1, "sources": "x"}), "damaged"),
        ('{"version": 1, "sour', "damaged"),
        ("[]", "damaged"),
        ('{"version": 2}', "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, content, words):
    (tmp_path / "workspace.json").write_text(content)
    with pytest.raises(InputError, match=f"workspace.json.*{words}"):
        Workspace(tmp_path)


@pytest.mark.parametrize("size", [0, 1])
def test_an_emptied_file_of_decisions_is_not_taken_for_no_decisions(work, size):
    reject_tarnby(work)
    path = work.decisions_file
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=r"decisions-export\.sqlite is empty.*Restore it"):
        work.decisions()


def test_a_newer_export_keeps_the_reading_options_and_the_gold(tmp_path):
    rows = ["line,who,start,end,label", "Ossin sat,a,0,5,PER", "Ossin sat,b,0,5,LOC"]
    (tmp_path / "monday.csv").write_text("\n".join(rows))
    (tmp_path / "friday.csv").write_text("\n".join([*rows, "Mirel ran,a,0,5,PER"]))
    crowdlab.write(Corpus([unit("1", "Ossin sat", [(0, 5, "LOC")])]), tmp_path / "right.jsonl")
    options = {"columns": {"text": "line", "worker": "who"}, "label_names": {"LOC": "TOWN"}}
    options["gold"] = str(tmp_path / "right.jsonl")
    work = Workspace(tmp_path / "work").choose(tmp_path / "monday.csv", "majority", options)
    work.use_gold().choose(tmp_path / "friday.csv", options={"empty": "unread"})
    assert (work.project, work.options) == ("monday", options | {"empty": "unread"})
    assert work.consensus.spans == [(Span(0, 5, "TOWN"),), (Span(0, 5, "PER"),)]


def test_options_that_do_not_fit_a_newer_export_are_not_dropped(work, tmp_path):
    work.choose(options={"format": "jsonl"})
    crowdlab.write(work.loaded, tmp_path / "newer.csv")
    with pytest.raises(InputError, match=r"continues export.*options \(format\)"):
        work.choose(tmp_path / "newer.csv")
    assert work.choose(tmp_path / "newer.csv", options={"format": None}).project == "export"


def doccano(label, count=6):
    spans = [[0, 5, label], [6, 9, "VERB"]]
    rows = ({"id": n, "text": f"Mirel ran {n}", "label": spans} for n in range(count))
    return "\n".join(map(json.dumps, rows)).encode()


def test_uploads_join_unless_one_is_a_newer_export_of_another(tmp_path):
    work = Workspace(tmp_path / "work")

    def upload(**files):
        work.choose(work.keep_uploads({f"{who}.jsonl": each for who, each in files.items()}))
        return {each.worker: each.spans[0].label for each in work.loaded[0].judgments}

    upload(ana=doccano("A"))
    assert upload(ben=doccano("B"), cy=doccano("C")) == {"ana": "A", "ben": "B", "cy": "C"}
    work.exclude(["cy"])
    assert upload(ana=doccano("NEW", 8)) == {"ana": "NEW", "ben": "B", "cy": "C"}
    assert (work.project, work.excluded, len(work.loaded)) == ("ana", ["cy"], 8)
    upload(admin=doccano("D"))
    assert sorted(upload(admin=doccano("E")).values()) == ["B", "C", "D", "E", "NEW"]


def test_an_upload_joins_a_file_that_was_given_by_its_path(tmp_path):
    (tmp_path / "ana.jsonl").write_bytes(doccano("A"))
    work = Workspace(tmp_path / "work").choose(tmp_path / "ana.jsonl")
    assert work.choose(work.keep_uploads({"ben.jsonl": doccano("B")})).loaded.workers == (
        "ana",
        "ben",
    )


@pytest.mark.parametrize("has_copy", [True, False])
def test_the_cure_for_a_damaged_file_keeps_the_decisions(work, tmp_path, has_copy):
    newer = disputed(tmp_path / "newer.jsonl")
    work.choose(newer).exclude(["d"])
    reject_tarnby(work)
    (work.folder / "workspace.json").write_text("{")
    with pytest.raises(InputError, match="delete it"):
        work.decisions()
    (work.folder / "workspace.json").unlink()
    command = ["release", "--workspace", str(work.folder), "--split", "train=1"]
    command += ["-o", str(tmp_path / "out")]
    if has_copy:
        assert (work.sources, work.excluded) == ([str(newer)], ["d"])
    else:  # an earlier crowdlab kept none
        (work.folder / ".workspace.json.bak").unlink()
        assert main(command) == 2 and not (tmp_path / "out").exists()
        work.choose(newer)
    assert (work.project, work.known) == ("export", {"u1": (MIREL,)})
    assert main(command) == 0 and len(crowdlab.read(tmp_path / "out" / "train.jsonl")) == 3
