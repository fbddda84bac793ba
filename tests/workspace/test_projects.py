"""Renaming and removing projects, and the choices that belong to one."""

import shutil
from pathlib import Path

import pytest
from ui_helpers import disputed

from crowdlab import InputError, Span
from crowdlab.ui import open_workspace
from crowdlab.workspace import Snapshot, Workspace

TARNBY = Span(16, 22, "LOC")


@pytest.fixture
def work(tmp_path):
    work = Workspace(tmp_path / "work").choose(disputed(tmp_path / "export.jsonl"), "majority")
    review = work.review()
    review.reject(review.dispute(0), TARNBY)
    return work


def files(work):
    paths = (path for path in work.folder.parent.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if "workspace.json" not in path.name}


def test_a_review_that_was_open_during_a_rename_still_reaches_the_project(work):
    review = Workspace(work.folder).review()
    work.rename("export", "Pilot 1")
    review.confirm(review.dispute(0))
    assert (work.project, len(work.decisions())) == ("Pilot 1", 2)


@pytest.mark.parametrize(
    "free", [lambda w: w.rename("export", "old"), lambda w: w.remove("export")]
)
def test_a_project_that_takes_a_used_name_starts_without_its_decisions(work, free):
    source = work.sources[0]
    assert free(work).choose(source, project="export").decisions().empty


def test_removing_deletes_nothing_and_restoring_brings_back_everything(work):
    work.exclude(["d"])
    before, project = files(work), work.snapshot().project
    assert [*work.remove("export").projects().index] == ["sample"] and files(work) == before
    work.choose(work.folder.parent / "export.jsonl").remove("export")
    assert [*work.catalog.removed] == ["export", "export-2"]
    work.restore("export")
    assert (work.project, work.snapshot().project, len(work.decisions())) == ("export", project, 1)


def test_removing_the_last_project_leaves_the_sample(work):
    assert work.remove("sample").remove("export").sources == ["sample"]
    assert work.restore("sample").project == "sample-2"


def test_the_sample_can_have_its_name_back(work):
    work.rename("sample", "demo").rename("demo", "sample").rename("export", "Export")
    assert [*work.projects().index] == ["sample", "Export"]


def test_a_change_follows_a_rename_during_its_fit_and_never_undoes_a_removal(work, monkeypatch):
    other = Workspace(work.folder)
    monkeypatch.setattr(Snapshot, "fit", lambda *a, **k: other.rename("export", "new"))
    assert work.set_threshold(0.7).projects()["threshold"].dropna().to_dict() == {"new": 0.7}
    monkeypatch.setattr(Snapshot, "fit", lambda *a, **k: other.remove("new"))
    with pytest.raises(InputError, match="removed"):
        work.set_threshold(0.2)
    assert [*work.projects().index] == ["sample"]


def test_groups_costs_and_the_margin_stay_until_they_are_changed_by_name(work, tmp_path):
    def team():
        found = Workspace(work.folder).assessment()
        return found.experts, found.costs, found.margin

    work.set_team("experts=a,b", {"c": 0.5}, 0.05).set_team()
    work.choose(options={"label_names": {"PER": "NAME"}}).choose(disputed(tmp_path / "newer.jsonl"))
    assert team() == (["a", "b"], {"c": 0.5}, 0.05)
    work.set_team(costs="", margin="")
    assert team() == (["a", "b"], {}, 0.2) and "label_names" in work.options
    work.set_team(margin=0).exclude(["b"])
    assert team() == (["a"], {}, 0)
    assert not work.switch("sample").is_assessed


def test_the_third_format_keeps_the_team_and_the_removed_projects(tmp_path):
    (tmp_path / "work").mkdir()
    stored = Path(__file__).parents[1] / "stored" / "workspace-3.json"
    shutil.copy(stored, tmp_path / "work" / "workspace.json")
    disputed(tmp_path / "export.jsonl")
    work = Workspace(tmp_path / "work")
    found = work.assessment()
    assert (found.experts, found.costs["b"], found.margin) == (["ana", "b"], 1.5, 0.15)
    assert work.restore("sample").sources == ["sample"]


def test_a_notebooks_options_add_to_those_of_the_project(tmp_path):
    open_workspace(tmp_path, "sample", "majority", {"label_names": {"MED_NAME": "DRUG"}})
    work = open_workspace(tmp_path, options={"rounds": "1-75,76-"})
    assert "DRUG" in work.corpus.labels and "rounds" in work.snapshot().options
    assert "DRUG" not in open_workspace(tmp_path, options={"label_names": None}).corpus.labels
