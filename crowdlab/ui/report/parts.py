"""The report's sections: what the panels show, without their controls."""

from dataclasses import replace
from datetime import date

from IPython.display import HTML

from crowdlab import __version__
from crowdlab.core.errors import counted
from crowdlab.metrics import Agreement
from crowdlab.review import Comparison
from crowdlab.ui import charts, passages, sections
from crowdlab.ui.kit.markup import ROOT_CLASS, muted, note, tag
from crowdlab.ui.kit.table import table
from crowdlab.ui.spans import SpanView
from crowdlab.workspace import Workspace


def summary(work: Workspace) -> HTML:
    facts = [f"Made by crowdlab {__version__} on {date.today()} with the method {work.method}."]
    if work.excluded:
        facts.append(f"Excluded workers: {', '.join(work.excluded)}.")
    if work.known:
        facts.append(f"A reviewer's decisions hold in {counted(len(work.known), 'units')}.")
    sample = note(sections.SAMPLE_NOTICE) if work.sources == ["sample"] else None
    return _section(muted(" ".join(facts)), sample, sections.load_report(work))


def agreement(work: Workspace) -> HTML:
    measured = Agreement(work.corpus)
    return _section(
        sections.agreement_tiles(measured.overall()),
        table(*sections.agreement_columns(measured.by_label())),
        sections.pair_chart(measured.by_pair()),
    )


def workers(work: Workspace) -> HTML:
    model, consensus, _ = work.fit()
    analysis = work.workers()
    serious = analysis.flags[analysis.flags["flag"] != charts.SCARCE]
    flags = tag("h4", "Why they are flagged"), table(serious.set_index("worker"))
    return _section(
        muted(analysis.against, " ", sections.MATCHES[analysis.match]),
        sections.worker_charts(analysis, model, consensus.tags),
        table(*sections.worker_columns(analysis.table)),
        flags if len(serious) else None,
    )


def disputes(work: Workspace, count: int = 10) -> HTML | SpanView:
    """The first open disputes of the review queue."""
    review = work.review()
    ranks = review.queue.index[~review.queue["done"]]
    if ranks.empty:
        return _section(muted("No dispute is open."))
    shown = [passages.to_view(review.dispute(rank).passage) for rank in ranks[:count]]
    numbered = [
        replace(each, title=f"{number}. Unit {each.title}") for number, each in enumerate(shown, 1)
    ]
    return SpanView(*numbered, labels=work.loaded.labels)


def scores(work: Workspace) -> HTML:
    methods = dict.fromkeys([work.method, "majority"])
    board = Comparison({name: work.fit(name).consensus for name in methods}).scoreboard()
    versus = tag("h4", "Beside the majority vote"), sections.scoreboard(board, len(work.known))
    return _section(
        sections.scores(work.consensus, len(work.known)), versus if len(board) > 1 else None
    )


def _section(*parts: object) -> HTML:
    return HTML(str(tag("div", *parts, class_=ROOT_CLASS)))
