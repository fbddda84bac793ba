"""The report: its sections, and the page that holds them and opens offline."""

import base64
import hashlib
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

from IPython.display import HTML
from markupsafe import Markup

from crowdlab import __version__
from crowdlab.core.errors import InputError
from crowdlab.review.comparison import scoreboard
from crowdlab.storage.files import PathLike, staged
from crowdlab.ui import assessment_view, charts, diagnosis_view, passage_view, sections
from crowdlab.ui.kit.markup import ROOT_CLASS, muted, note, tag
from crowdlab.ui.kit.table import table
from crowdlab.ui.kit.wording import worded
from crowdlab.ui.sections import MOST_ROWS
from crowdlab.ui.spans import SpanView
from crowdlab.ui.spans.view import DRAW_SCRIPT, SPAN_STYLE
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
    output: PathLike, work: Workspace, notebook: PathLike | None = None, **parameters: Any
) -> None:
    """Report on the current project. `notebook` is your own copy of report.ipynb, to run with
    these `parameters` in place of the usual sections."""
    with staged(output) as place:
        if notebook is None:
            shown = chain(*contents(work).values())
            body = "".join(e.to_html() if isinstance(e, SpanView) else e.data for e in shown)
        else:
            from crowdlab.workspace.lab.headless import notebook_as_html  # slow to import

            body = notebook_as_html(Path(notebook), parameters | {"folder": str(work.folder)})
        place.write_text(_page(Markup(body), work.project), "utf-8")


def contents(work: Workspace, disputes_shown: int = 10) -> dict[str, list[HTML | SpanView]]:
    """The report's parts by name, in order. Both the command and report.ipynb show these."""

    def headed(title: str, body: HTML | SpanView, *introduction: str) -> list[HTML | SpanView]:
        return [_section(tag("h2", title), (tag("p", each) for each in introduction)), body]

    return {
        "findings": [_section(tag("h1", "Annotation report")), findings(work)],
        "good enough": [good_enough(work)],
        "scores": headed("Scores", scores(work)),
        "workers": headed(
            "Workers",
            workers(work),
            "Scores are percentages, with 95% intervals in small. A flag is a reason to look, not "
            "a verdict.",
        ),
        "agreement": headed(
            "Agreement",
            agreement(work),
            "All four measures are 1 where workers always agree. Span F1 asks for the same edges "
            "and label, and overlap F1 for the same label on overlapping text. Krippendorff's "
            "alpha and Cohen's kappa compare words, and are 0 at chance.",
        ),
        "disputes": headed(
            "Top disputes",
            disputes(work, disputes_shown),
            "The passages where a reviewer's time should gain most. The first row is the "
            "consensus.",
        ),
        "data": headed("The data", summary(work)),
    }


def _page(body: Markup, name: str) -> str:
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
    content = tag("main", body, class_="cl"), tag("script", Markup(_SCRIPT))
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', content), lang='en')}\n"


def findings(work: Workspace) -> HTML:
    now = work.snapshot()
    sample = note(sections.SAMPLE_NOTICE) if now.sources == ["sample"] else None
    return _section(muted(now.describe()), sample, sections.findings(now))


def summary(work: Workspace) -> HTML:
    now = work.snapshot()
    made = f"Made by crowdlab {__version__} on {date.today()}. {now.describe()}"
    sample = note(sections.SAMPLE_NOTICE) if now.sources == ["sample"] else None
    return _section(muted(made), sample, sections.load_report(now))


def agreement(work: Workspace) -> HTML:
    measured = work.agreement()
    if not work.corpus.labels:
        return _section(sections.agreement_tiles(measured))
    return _section(
        sections.agreement_tiles(measured),
        table(*sections.agreement_columns(measured.by_label()), most=MOST_ROWS),
        sections.pair_chart(measured.by_pair()),
        tag("h3", "Where the disagreement comes from"),
        diagnosis_view.diagnosis(work.snapshot()),
        diagnosis_view.disagreements(work.snapshot()),
    )


def good_enough(work: Workspace) -> HTML:
    """Everyone against the experts. It is empty unless the project has asked for that."""
    if not work.is_assessed:
        return _section()
    try:
        body = assessment_view.assessment(work.assessment())
    except InputError as error:
        body = note(worded(error), kind="warning")
    return _section(tag("h2", "Are they good enough?"), body)


def workers(work: Workspace) -> HTML:
    analysis = work.workers()
    if not work.corpus.labels and (questions := sections.worker_questions(analysis)):
        return _section(questions)
    serious = analysis.flags[analysis.flags["flag"] != charts.SCARCE]
    flags = tag("h4", "Why they are flagged"), table(serious.set_index("worker"), most=MOST_ROWS)
    return _section(
        muted(analysis.against, " ", sections.MATCHES[analysis.match]),
        sections.worker_charts(analysis),
        tag("h4", "Lowest F1 first"),
        table(*sections.worker_columns(analysis.table), most=MOST_ROWS),
        flags if len(serious) else None,
        sections.worker_questions(analysis),
    )


def disputes(work: Workspace, count: int = 10) -> HTML | SpanView:
    """The first open disputes of the review queue."""
    review = work.disputes()
    ranks = review.queue.index[~review.queue["done"]]
    if ranks.empty:
        return _section(muted("No dispute is open."))
    shown = [passage_view.to_view(review.dispute(rank).passage) for rank in ranks[:count]]
    numbered = [
        replace(each, title=f"{number}. {each.title}") for number, each in enumerate(shown, 1)
    ]
    return SpanView(*numbered, labels=work.loaded.labels)


def scores(work: Workspace) -> HTML:
    now = work.snapshot()
    versus = None
    if now.method != "majority" and now.corpus.labels:
        with suppress(InputError):  # it refuses some corpora that other methods take
            answers = {name: now.fit(name).consensus for name in (now.method, "majority")}
            board = scoreboard(answers, use_gold=not now.use_gold)
            versus = tag("h4", "Beside the majority vote"), sections.scoreboard(board, now)
    return _section(sections.scores(now), sections.quality(now) if now.estimate else None, versus)


def _section(*parts: object) -> HTML:
    return HTML(str(tag("div", *parts, class_=ROOT_CLASS)))
