"""Read methods, gold and workers side by side, through filters."""

from collections.abc import Sequence

import ipywidgets as widgets
import pandas as pd

from crowdlab.core.consensus import Consensus
from crowdlab.core.errors import CrowdlabError
from crowdlab.core.registry import METHODS, find
from crowdlab.metrics import KINDS
from crowdlab.review import Comparison
from crowdlab.ui import sections
from crowdlab.ui.kit.controls import choice, offer, reveal, row, sized, tick
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import flow, note, tag, toggle
from crowdlab.ui.kit.wording import worded
from crowdlab.ui.panels.method_panel import ABOUT
from crowdlab.ui.panels.panel import Panel
from crowdlab.ui.panels.passage_list import PassageList
from crowdlab.workspace import Workspace

_FILTERS = ("text", "label", "worker", "kind", "below", "disagree")  # of `Comparison.select`


class ReadingPanel(Panel):
    """The chosen method's consensus above each worker's answer."""

    _setup: object = None

    def __init__(self, work: Workspace) -> None:
        super().__init__(work)
        self._make_filters()
        self.assemble(self.filters, self.status, self.sentences)

    @property
    def selection(self) -> pd.DataFrame:
        """Everyone's spans in the passages that the filters found."""
        return self.sentences.selection.to_frame()

    def refresh(self) -> None:
        consensuses = self._consensuses()
        with self.status.working("Indexing"):
            self.comparison = Comparison(consensuses)
        self.disagree.description = f"{'Methods' if len(consensuses) > 1 else 'Workers'} disagree"
        corpus = self.snapshot.corpus
        reveal(self.links, any(each.links for unit in corpus for each in unit.judgments))
        offer(self.label, corpus.labels)
        offer(self.worker, corpus.workers)
        self.filter(keep_page=self._setup == self.snapshot.setup)
        self._setup = self.snapshot.setup

    def reset(self) -> None:
        self.text.value, self.disagree.value = "", False
        for dropdown in (self.label, self.worker, self.kind, self.below):
            dropdown.index = 0 if dropdown.options else None

    def filter(self, keep_page: bool = False) -> None:
        selection = self.comparison.select(**{name: getattr(self, name).value for name in _FILTERS})
        stress = [self.worker.value] if self.worker.value else []
        page = self.sentences.pages.start * keep_page
        posteriors, links = self.posteriors.value, self.links.value
        self.sentences.present(selection, stress, posteriors=posteriors, links=links, at=page)

    def _consensuses(self) -> dict[str, Consensus]:
        return {self.snapshot.method: self.fit().consensus}

    def _make_filters(self) -> None:
        self.text = widgets.Text(placeholder="Search the text", **sized("", "170px"))
        self.label, self.worker, self.kind = choice("Label"), choice("Worker"), choice("Error")
        levels = ((f"under {x:.0%}", x) for x in (0.99, 0.9, 0.8, 0.6))
        self.below = choice("Confidence", [("any", None), *levels])
        offer(self.kind, KINDS)
        self.links = tick("Links")
        self.disagree, self.posteriors = tick("Workers disagree"), tick("Word probabilities")
        self.filters = row(*(getattr(self, name) for name in _FILTERS), self.posteriors, self.links)
        self.on_change(self.filter, *self.filters.children)
        self.sentences = PassageList(self)


class ComparePanel(ReadingPanel):
    """The chosen method and `others`, with a scoreboard."""

    def __init__(self, work: Workspace, others: Sequence[str] = ("majority",)) -> None:
        Panel.__init__(self, work)
        self.others = [others] if isinstance(others, str) else list(others)
        for name in self.others:
            find(name, METHODS)  # a misspelt one fails the cell
        self.switches, self.board = Html(on_action=self.guard(self.toggle)), Html()
        self._make_filters()
        self.assemble(self.switches, self.status, self.board, self.filters, self.sentences)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys([self.snapshot.method, *self.others]))

    def refresh(self) -> None:
        super().refresh()
        self.scoreboard = self.comparison.scoreboard(use_gold=not self.snapshot.use_gold)
        self.board.show(sections.scoreboard(self.scoreboard, self.snapshot))

    def toggle(self, method: str) -> None:
        if method in self.others:
            self.others.remove(method)
        else:
            self.fit(method)  # first, so that one that fails is not added
            self.others.append(method)
        self.update()

    def _consensuses(self) -> dict[str, Consensus]:
        """A method that cannot fit this project says why, and leaves the panel to the others."""
        found, faults = {}, []
        for name in self.methods:
            try:
                found[name] = self.fit(name).consensus
            except CrowdlabError as error:
                faults.append(note(tag("b", name), " is left out. ", worded(error), kind="warning"))
        self.switches.show(flow(map(self._switch, METHODS)), faults)
        return found or {"majority": self.fit("majority").consensus}

    def _switch(self, method: str) -> object:
        on, disabled = method in self.methods, "" if method == self.snapshot.method else None
        name = "✓ " * on + method
        return toggle(name, action=method, on=on, title=ABOUT.get(method), disabled=disabled)
