"""Each figure and verdict of the saved report stands in a notebook, in the same words.

The report is taken apart by its markup and not by its sections, so a new section is covered too.
"""

import ast
import re
from dataclasses import replace
from pathlib import Path

import ipywidgets
import nbformat
import pytest
from bs4 import BeautifulSoup
from ui_helpers import click, on_screen, visible

import crowdlab
from crowdlab.cli import main
from crowdlab.datasets.sample import SAMPLE_CROWD
from crowdlab.datasets.simulate import simulate
from crowdlab.storage.files import bundled
from crowdlab.ui.kit.table import Table
from crowdlab.workspace import Workspace

NOTEBOOKS = {
    "01-consensus": {},
    "02-workers": {},
    "03-agreement": {},
    "04-compare": {"others": ["majority"]},
    "05b-finish": {},
    "09-good-enough": {},
}


def run(name, **parameters):
    """The values of a notebook's cells."""
    variables = {}
    for cell in nbformat.read(bundled("notebooks") / f"{name}.ipynb", 4).cells:
        if cell.cell_type == "code":
            code = ast.parse(cell.source)
            last = code.body.pop() if isinstance(code.body[-1], ast.Expr) else None
            exec(ast.unparse(code), variables)
            if last:
                yield eval(ast.unparse(last), variables)
            if "parameters" in cell.metadata.get("tags", ()):
                variables |= parameters


def read(name, **parameters):
    """All that the notebook's panels show, also once each row of their tables is selected."""
    panels = [each for each in run(name, **parameters) if isinstance(each, ipywidgets.Widget)]
    for panel in panels:
        yield on_screen(panel)
        for table in [each for each in visible(panel) if isinstance(each, Table)]:
            for key in table.frame.index if name == "02-workers" else ():
                table.selected = key
                yield on_screen(panel)
            while 'next page" data-repeat' in table.value:
                click(table, "next")
                yield on_screen(table)


def claims(report):
    """Each tile, table row, list item, paragraph and mark of a chart that states something."""
    page = BeautifulSoup(report, "html.parser")
    for disputes in page.select(".cl-spans"):
        disputes.decompose()
    flags = page.find("h4", string="Why they are flagged").find_next("tbody")
    for row in flags.select("tr"):  # the notebook gives each reason under its worker's name
        row.replace_with(row.select("td")[-1].wrap(page.new_tag("p")))
    found = page.select(".cl-tiles > div, tbody tr, li, p, .cl-note, svg [role=img] > title")
    stated = [
        " ".join(e.get_text(" ").split())
        for e in found
        if e.name == "li" or re.search(r"\d", e.text)
    ]
    return [each for each in stated if not each.startswith(("Made by", "Scores are", "All four"))]


def unsaid(claims, notebooks):
    return [each for each in claims if each not in notebooks]


@pytest.fixture(scope="module")
def notebooks(tmp_path_factory):
    """What they show of a project with rounds, an exclusion, a checked sample and a team."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("project"))
        crowd = simulate(crowdlab.read("sample")[:60], SAMPLE_CROWD, per_unit=11)
        units = (replace(unit, meta={"round": 1 + at // 30}) for at, unit in enumerate(crowd))
        crowdlab.write(crowdlab.Corpus(units), "export.jsonl")
        work = Workspace().choose("export.jsonl", "dawid-skene")
        work.exclude(["w07"])
        review = work.review()
        review.check_sample()
        for rank in range(8):
            review.confirm(review.dispute(rank))
        team = {
            "groups": "experts=w0[1-3],models=w0[4-6],crowd=*",
            "costs": "experts=2,w*=0.1",
            "margin": 0.3,
        }
        [*run("09-good-enough", **team)]
        yield " ".join(s for name, own in NOTEBOOKS.items() for s in read(name, **own))


def report(*options):
    assert main(["report", "--workspace", "crowdlab-work", "-o", "report.html", *options]) == 0
    return Path("report.html").read_text("utf-8")


def test_the_notebooks_say_all_that_the_report_says(notebooks):
    page = report()
    stated = claims(page)
    assert len(stated) > 100 and any("within a margin of 0.3" in each for each in stated)
    assert "worth paying for" in page
    assert "\n".join(unsaid(stated, notebooks)) == ""

    desk = next(each for each in run("05-review") if isinstance(each, ipywidgets.Widget))
    titles = BeautifulSoup(page, "html.parser").select(".cl-passage > p:first-child b")
    queued = [desk.review.dispute(rank).passage.unit.id for rank in range(10)]
    assert [each.text.split()[1] for each in titles] == queued


def test_another_margin_would_be_noticed(notebooks):
    assert any("margin of 0.05" in s for s in unsaid(claims(report("--margin", "0.05")), notebooks))


def test_assess_gives_the_notebook_s_verdicts(notebooks, capsys):
    assert main(["assess", "--workspace", "crowdlab-work"]) == 0
    verdicts = [line for line in capsys.readouterr().out.splitlines() if "replace the" in line]
    assert len(verdicts) > 3 and all(each in notebooks for each in verdicts)
