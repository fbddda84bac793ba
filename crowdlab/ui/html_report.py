"""The report: its sections, and the page that holds them and opens offline."""

import base64
import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import nbformat
from IPython.display import HTML
from markupsafe import Markup
from nbconvert import HTMLExporter

from crowdlab import __version__
from crowdlab.core.errors import InputError
from crowdlab.lab.headless import read_notebook, run_notebook
from crowdlab.metrics import Agreement
from crowdlab.review import Comparison
from crowdlab.storage.files import PathLike, bundled, staged
from crowdlab.ui import assessment_view, charts, passage_view, sections
from crowdlab.ui.kit.markup import ROOT_CLASS, muted, note, tag
from crowdlab.ui.kit.table import table
from crowdlab.ui.sections import MOST_ROWS
from crowdlab.ui.spans import SpanView
from crowdlab.ui.spans.view import DRAW_SCRIPT, SPAN_STYLE
from crowdlab.workers import Assessment
from crowdlab.workspace import Workspace

_STYLE = SPAN_STYLE + (Path(__file__).parent / "html_report.css").read_text("utf-8")
_SCRIPT = (
    DRAW_SCRIPT
    + """
for (const root of document.querySelectorAll(".cl-spans[data-page]")) {
  const page = JSON.parse(root.dataset.page);
  const { draw } = mount(root, () => page);
  draw();
}
"""
)


def write_report(
    output: PathLike,
    source: Sequence[str],
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    workspace: PathLike | None = None,
    notebook: PathLike | None = None,
    project: str | None = None,
    use_gold: bool = False,
) -> None:
    """Report on `source`, with the exclusions and decisions of a `workspace`, which is not changed.

    An empty `source` means the workspace's `project`, or its current one.
    `notebook` takes the place of the bundled report.ipynb, and gets the same parameters.
    """
    template = read_notebook(Path(notebook or bundled("notebooks") / "report.ipynb"))
    with staged(output) as place, tempfile.TemporaryDirectory(prefix="crowdlab-") as scratch:
        folder = Path(scratch, "work")
        if workspace is not None:
            Workspace(workspace).copy_to(folder)
            Workspace(folder).choose(project=project)
        if use_gold:
            Workspace(folder).choose([*source] or None, method, options or None).use_gold()
        parameters = {
            "source": [*map(str, source)] or None,
            "method": method,
            "folder": str(folder),
        }
        executed = run_notebook(
            template, parameters | {"options": dict(options) if options else None}, scratch
        )
        place.write_text(_page(executed, Workspace(folder).project), "utf-8")


def _page(notebook: nbformat.NotebookNode, name: str) -> str:
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if _belongs_on_paper(each)]
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    notebook.metadata.pop("widgets", None)  # their state holds more than the report shows
    body, _ = exporter.from_notebook_node(notebook)
    # Whatever the data holds, only the span view's script runs, and nothing is fetched.
    digest = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    head = [
        Markup('<meta charset="utf-8">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup('<meta http-equiv="Content-Security-Policy" content="{}">').format(policy),
        tag("title", f"Annotation report: {name}"),
        tag("style", Markup(_STYLE)),
    ]
    content = tag("main", Markup(body), class_="cl"), tag("script", Markup(_SCRIPT))
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', content), lang='en')}\n"


def _belongs_on_paper(output: nbformat.NotebookNode) -> bool:
    """Most widgets need a kernel, and what went to stderr is for whoever ran the command."""
    data = output.get("data", {})
    was_widget = data.pop("application/vnd.jupyter.widget-view+json", None)
    return "text/html" in data if was_widget else output.get("name") != "stderr"


def findings(work: Workspace) -> HTML:
    now = work.snapshot()
    sample = note(sections.SAMPLE_NOTICE) if now.sources == ["sample"] else None
    topics = (
        (tag("h2", topic), tag("ul", (tag("li", each) for each in found)))
        for topic, found in work.findings().groupby("topic", sort=False)["finding"]
    )
    return _section(muted(now.describe()), sample, tag("div", topics, class_="cl-findings"))


def summary(work: Workspace) -> HTML:
    now = work.snapshot()
    made = f"Made by crowdlab {__version__} on {date.today()}. {now.describe()}"
    sample = note(sections.SAMPLE_NOTICE) if now.sources == ["sample"] else None
    return _section(muted(made), sample, sections.load_report(now))


def agreement(work: Workspace) -> HTML:
    measured = Agreement(work.corpus)
    return _section(
        sections.agreement_tiles(measured.overall()),
        table(*sections.agreement_columns(measured.by_label()), most=MOST_ROWS),
        sections.pair_chart(measured.by_pair()),
        assessment_view.disagreements(work.corpus, measured),
    )


def good_enough(work: Workspace) -> HTML:
    """Everyone against the experts. It is empty unless groups or costs were named."""
    report = work.corpus.report
    if not (report and (report.groups or report.costs)):
        return _section()
    try:
        body = assessment_view.assessment(Assessment(work.corpus))
    except InputError as error:
        body = note(error, kind="warning")
    return _section(tag("h2", "Are they good enough?"), body)


def workers(work: Workspace) -> HTML:
    model, consensus, _ = work.fit()
    analysis = work.workers()
    serious = analysis.flags[analysis.flags["flag"] != charts.SCARCE]
    flags = tag("h4", "Why they are flagged"), table(serious.set_index("worker"), most=MOST_ROWS)
    return _section(
        muted(analysis.against, " ", sections.MATCHES[analysis.match]),
        sections.worker_charts(analysis, model, consensus.tags),
        tag("h4", "Lowest F1 first"),
        table(*sections.worker_columns(analysis.table), most=MOST_ROWS),
        flags if len(serious) else None,
    )


def disputes(work: Workspace, count: int = 10) -> HTML | SpanView:
    """The first open disputes of the review queue."""
    review = work.review()
    ranks = review.queue.index[~review.queue["done"]]
    if ranks.empty:
        return _section(muted("No dispute is open."))
    shown = [passage_view.to_view(review.dispute(rank).passage) for rank in ranks[:count]]
    numbered = [
        replace(each, title=f"{number}. {each.title}") for number, each in enumerate(shown, 1)
    ]
    return SpanView(*numbered, labels=work.loaded.labels)


def scores(work: Workspace) -> HTML:
    methods = dict.fromkeys([work.method, "majority"])
    board = Comparison({name: work.fit(name).consensus for name in methods}).scoreboard()
    versus = (
        tag("h4", "Beside the majority vote"),
        sections.scoreboard(board, work.snapshot()),
    )
    return _section(
        sections.scores(work.snapshot()),
        sections.quality(work.snapshot()) if work.estimate() else None,
        versus if len(board) > 1 else None,
    )


def _section(*parts: object) -> HTML:
    return HTML(str(tag("div", *parts, class_=ROOT_CLASS)))
