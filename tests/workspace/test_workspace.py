"""The workspace carries choices and decisions from one notebook to the next."""

import json
import shutil
from pathlib import Path

import pytest
from ui_helpers import disputed

import crowdlab
from crowdlab import InputError, Span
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
        (lambda work: work.exclude(["zed"]), "no worker"),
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


def test_the_first_stored_format_opens(tmp_path):
    (tmp_path / "work").mkdir()
    shutil.copy(STORED / "workspace-1.json", tmp_path / "work" / "workspace.json")
    disputed(tmp_path / "export.jsonl")
    work = Workspace(tmp_path / "work")
    assert (work.method, work.corpus.workers) == ("majority", ("ana", "b", "c"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps({"version": 2, "new": 1}), "Upgrade crowdlab"),
        (json.dumps({"version": 1, "sources": "x"}), "damaged"),
        ('{"version": 1, "sour', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, content, words):
    (tmp_path / "workspace.json").write_text(content)
    with pytest.raises(InputError, match=f"workspace.json.*{words}"):
        Workspace(tmp_path)
