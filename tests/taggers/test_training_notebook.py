"""The training notebook: its jobs, a headless run, and the page in a browser."""

import re
from dataclasses import replace

import papermill
import pytest
from browser import MARKUP, chromium, lab, page  # noqa: F401
from playwright.sync_api import expect

from crowdlab import Corpus, InputError, Tagger, tagger, ui, write
from crowdlab.cli import main
from crowdlab.storage.files import bundled
from crowdlab.taggers.job import Plan, TrainingJob, set_aside
from crowdlab.workspace import Workspace

QUICK = {"vectors": "random", "epochs": 3, "width": 8}


def finish(plan, folder, changed=lambda job: None):
    job = TrainingJob(plan, folder, changed)
    job.start()
    job.wait()
    return job


def test_a_stopped_job_resumes_to_the_same_model(crowd, tmp_path):
    plan = Plan(crowd, settings=QUICK, test=True)
    stopped = finish(plan, tmp_path, lambda job: job.steps and job.stop())
    epochs = []
    resumed = finish(plan, tmp_path, lambda job: job.step and epochs.append(job.step.epoch))
    whole = finish(plan, tmp_path / "other")
    assert (stopped.state, resumed.state, min(epochs)) == ("stopped", "finished", 1)
    assert resumed.steps == whole.steps and resumed.path != stopped.path
    assert resumed.workers.table["recall"].idxmin() == "lazy"
    assert len(resumed.scores.units) == len(set_aside(crowd, crowd.gold)[1])
    assert not list(tmp_path.glob("*.checkpoint"))


def test_reviews_of_test_documents_are_not_learned(crowd, tmp_path):
    training, test = set_aside(crowd, crowd.gold)
    assert [unit.id for unit in training] == [f"u{n}" for n in range(60) if n % 5 != 4]
    repeated = {unit.id for unit in crowd[4::5] if any(unit.text == u.text for u in training)}
    assert repeated and set(test.positions) == set(crowd[4::5].positions) - repeated
    lazy = crowd.without_workers(["ana", "ben"])
    job = finish(Plan(lazy, "crf", known=test.gold, test=True), tmp_path)
    assert job.scores.recall == 0.5


def test_a_failed_job_raises_where_it_is_awaited(crowd, tmp_path):
    with pytest.raises(InputError, match="no judgments"):
        finish(Plan(crowd.without_workers(crowd.workers), "crf"), tmp_path)


def test_review_decisions_do_not_pass_for_the_gold_layer(crowd, tmp_path, capsys):
    write(blind := crowd.without_gold(), tmp_path / "toy.jsonl")
    with pytest.raises(InputError, match="has no gold"):
        tagger("crf").fit(blind, consensus="gold", known=crowd[:5].gold)
    work = Workspace(tmp_path / "work").choose(tmp_path / "toy.jsonl")
    bench = ui.TrainingBench(work)
    with pytest.raises(InputError, match="has no gold"):
        bench.train("crf", "gold")
    assert not bench.jobs
    given = ["--workspace", str(work.folder), "--tagger=crf", "--consensus=gold"]
    assert main(["train", *given, "-o", str(tmp_path / "model")]) != 0
    assert "has no gold" in capsys.readouterr().err


def test_runs_headless(tmp_path):
    parameters = {"tagger": "lstm-crowd", "settings": QUICK, "output": "model"}
    notebook = bundled("notebooks") / "07-train.ipynb"
    papermill.execute_notebook(notebook, None, parameters, cwd=tmp_path, progress_bar=False)
    assert len(Tagger.load(tmp_path / "model").history_) == 3


@pytest.mark.browser
def test_train_stop_compare_and_try(lab, page, crowd):
    def rename(unit):
        *others, lazy = unit.judgments
        return replace(unit, judgments=(*others, replace(lazy, worker=MARKUP)))

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    write(Corpus(map(rename, crowd)), lab.folder / "toy.jsonl")
    lab.run(page, "07-train.ipynb")
    page.get_by_label("Data", exact=True).fill("toy.jsonl")
    page.locator(".jupyter-widget-Collapse-header", has_text="Settings").click()
    page.get_by_label("vectors", exact=True).fill("random")
    page.get_by_label("epochs", exact=True).fill("none")
    press("Start")
    expect(page.locator(".cl-error")).to_contain_text("Give a whole number")

    page.get_by_label("epochs", exact=True).fill("100000")
    press("Start")
    expect(page.locator(".cl-chart", has_text="Training loss")).to_be_visible()
    assert lab.evaluate(page, "bench.jobs['#1 lstm-crowd'].running") == "True"
    press("Stop")
    expect(page.locator(".cl-good", has_text="#1 lstm-crowd stopped")).to_be_visible()

    page.get_by_label("epochs", exact=True).fill("6")
    press("Start")
    expect(page.locator(".cl-chart", has_text="Learned vector")).to_contain_text("</script>")
    page.get_by_label("Tagger", exact=True).select_option("crf")
    expect(page.get_by_label("vectors", exact=True)).to_have_count(0)
    page.get_by_label("epochs", exact=True).fill("")
    press("Start")
    expect(page.locator(".cl-panel tr", has_text="#3 crf")).to_contain_text(
        re.compile("finished.*100.0")
    )

    page.get_by_placeholder("Type a sentence").fill(f"Then Ben stopped heparin. {MARKUP}")
    view = page.locator(".cl-span-view")
    expect(view).to_contain_text("DRUG")
    expect(view).to_contain_text("#2 lstm-crowd")
