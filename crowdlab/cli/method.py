"""The arguments that choose a method and what it learns from, and the consensus that they give."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import crowdlab
from crowdlab.cli.data import Data
from crowdlab.cli.guard import Input
from crowdlab.core import registry
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, counted
from crowdlab.core.settings import check_threshold, parse_settings, settings_of

if TYPE_CHECKING:
    from crowdlab.aggregate.audit import Estimate
    from crowdlab.aggregate.base import Aggregator
    from crowdlab.workspace import Snapshot

log = logging.getLogger(__name__)

_SURELY_SOME = 10  # spans, which cannot all be the workers' mistakes


def one_of(table: dict[str, Any], about: str) -> Parameter:
    """A flag that names an entry of the registry, checked before a read, which may be long."""
    return Parameter(
        metavar="NAME",
        help=f"{about}: {', '.join(table)}.",
        validator=lambda _, name: name in (None, *table) or registry.find(name, table),
    )


METHOD = one_of(registry.METHODS, "The method, by default auto or the project's")
Threshold = Annotated[float | None, Parameter(help="Keep the spans with at least this confidence.")]
UseGold = Annotated[bool, Parameter(help="Learn from the gold texts, and measure the answer.")]


@Parameter(name="*", group="Method")
@dataclass(frozen=True, kw_only=True)
class Method:
    method: Annotated[str | None, METHOD] = None
    threshold: Threshold = None
    use_gold: UseGold = False
    tune: bool = False
    """As --use-gold, and choose settings on them too."""
    abstaining: Annotated[list[str], Parameter(metavar="WORKER")] = field(default_factory=list)
    """This worker's silence is no evidence."""
    set: Annotated[list[Input], Parameter(metavar="NAME=VALUE")] = field(default_factory=list)
    """A setting of the method, such as max_iter=5."""
    model: Annotated[Input | None, Parameter(metavar="FILE")] = None
    """Apply a saved model instead of fitting one."""

    @property
    def learns_from_gold(self) -> bool:
        return self.use_gold or self.tune

    def choose(self) -> "Aggregator":
        """The saved model, or a new one. Bad settings are refused before a read."""
        check_threshold(self.threshold)
        if not self.model:
            name = self.method or registry.DEFAULT_METHOD
            return crowdlab.aggregator(name, **self._settings(name))
        if self.method or self.set or self.abstaining or self.tune:
            raise InputError("--model is fitted already. Leave out --method and its settings.")
        return crowdlab.Aggregator.load(self.model)

    def project(self, data: Data) -> "Snapshot":
        """The workspace's project, with the method and settings of the command line, if any."""
        if self.tune or self.model:
            raise InputError(
                f"--{'tune' if self.tune else 'model'} would give other labels than the project's. "
                "Leave it out, or give INPUT in place of --workspace."
            )
        project = data.snapshot.using(self.method)
        if settings := self._settings(project.method):
            project = project.using(None, project.settings | settings)
        if self.threshold is not None:
            project = project.changed(threshold=self.threshold)
        if self.use_gold:
            require_gold(project.corpus, "in the first notebook")
            project = project.changed(use_gold=True)
        data.open(project)
        return project

    def answer(
        self, model: "Aggregator", corpus: Corpus
    ) -> tuple["Aggregator", Consensus, "Estimate | None"]:
        """The fitted model, its answer, and with --use-gold that answer's estimated quality."""
        from crowdlab.aggregate.decode.answers import usual_spans

        known = require_gold(corpus) if self.learns_from_gold else {}
        if known and not any(known.values()):
            marked = usual_spans(corpus.select(corpus.positions[unit_id] for unit_id in known))
            if marked >= _SURELY_SOME:
                raise InputError(
                    f"The gold has no span in its {counted(len(known), 'texts')}, where a worker "
                    f"marked about {marked:.0f}. If it came from `crowdlab audit`, mark it first."
                )
        if self.tune:
            with progress_bar("tuning") as progress:
                model, _ = crowdlab.tune(model, corpus, known, progress=progress)
            log.info(f"Cross-validation on {len(known):,} gold texts chose {model!r}.")
        if not self.model:
            with progress_bar(model.name) as progress:
                # Trust is by definition measured on gold, so choosing that vote offers the gold.
                offered = corpus.gold if model.name == "trust-vote" else known
                model.fit(corpus, known=offered, progress=progress)
        consensus = model.predict(corpus, known=known, threshold=self.threshold)
        if known:
            from crowdlab.review.values import with_gold_values

            consensus = with_gold_values(consensus)
        quality = crowdlab.estimate(
            model, corpus, known, threshold=self.threshold, learns=not self.model
        )
        return model, consensus, quality

    def _settings(self, name: str) -> dict[str, Any]:
        kind = registry.find(name, registry.METHODS)
        if self.abstaining and "abstaining" not in settings_of(kind):
            raise InputError(f"{name} takes no --abstaining. Choose auto or majority.")
        abstaining = {"abstaining": self.abstaining} if self.abstaining else {}
        return parse_settings(kind, self.set) | abstaining


def require_gold(corpus: Corpus, how: str = "with --gold") -> dict[str, Any]:
    if not corpus.gold:
        raise InputError(f"{corpus.name} has no gold to use. Add it {how}.")
    return corpus.gold


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(desc=title, disable=None, leave=False, delay=1) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
