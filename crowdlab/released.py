"""Import paths of earlier releases, which keep working although their modules have moved."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _alike(old: str, new: str, names: str) -> dict[str, str]:
    """Modules that all moved in the same way."""
    return {old.format(name): new.format(name) for name in names.split()}


MOVED = {
    # Each old module, and the modules that now hold its names.
    **_alike("{}", "core.{}", "consensus corpus errors flat records settings tags text"),
    "files": "storage.files",
    "registry": "core.registry aggregate.base taggers.base",
    "wording": "core.errors",
    # Aggregation
    "aggregate.calibration": "decode.probability",
    "aggregate.parts.dirichlet": "inference.em",
    "aggregate.survey": "aggregate.summary",
    "inference.cluster": "inference.shards",
    "inference.features": "inference.spelling",
    "inference.independent": "decode.selection",
    "inference.spill": "inference.shards",
    "inference.votes": "inference.packing",
    "review.doubt": "decode.doubt",
    "taggers.decoding": "taggers.base",
    # Reading and writing
    "sources": "io.reading",
    "io.intake": "io.files",
    **_alike("io.intake.{}", "io.files.{}", "archives columns decoding file json_text tables"),
    "io.intake.walk": "io.files",
    "io.output": "io.formats.output",
    "io.raw": "io.records",
    # Taggers and scores
    "aggregate.reproduction": "paper.aggregation",
    "datasets.conll": "datasets.ner",
    "neural.encoder": "aggregate.encoder taggers.encoder",
    "neural.encoder.method": "aggregate.encoder",
    "neural.encoder.tagger": "taggers.encoder",
    "neural.lstm": "taggers.lstm",
    "neural.lstm.crowd": "taggers.lstm",
    "neural.lstm.tagger": "taggers.lstm",
    "taggers.crf_ma": "aggregate.crf_ma taggers.crf",
    "taggers.crf_ma.aggregator": "aggregate.crf_ma",
    "taggers.crf_ma.tagger": "taggers.crf",
    "taggers.lesson": "training.data",
    "taggers.reproduction": "paper.prediction",
    "workers.exclusion": "workers.leave_out",
    "workers.references": "workers.leave_out",
    # Collecting
    "collect.demo": "collect.rehearsal",
    "collect.queue": "collect.store",
    "collect.settings": "collect.plan",
    "ui.collect.charts": "ui.collect.board ui.collect.votes",
    "ui.collect.cost": "ui.collect.board",
    "ui.collect.gate": "serve.gate",
    "ui.collect.served": "serve.served",
    "ui.collect.server": "serve.server",
    # Review and the workbench
    "review.compare": "review.comparison",
    "review.decision": "review.decisions",
    "review.dispute": "review.disputes",
    "review.ledger": "review.decision_file review.final_labels",
    "review.marks": "review.comparison",
    "review.plan": "review.planning",
    "review.queue": "review.disputes",
    "review.scoreboard": "review.comparison",
    "review.store": "review.decision_file review.final_labels",
    "ui.kernel": "lab.launch",
    "ui.kit.pager": "ui.kit.table",
    "ui.kit.palette": "ui.kit.markup",
    "ui.launch": "lab.launch",
    **_alike(
        "ui.panels.{}", "ui.panels.{}_panel", "agreement compare data export plan review workers"
    ),
    "ui.panels.base": "ui.panels.panel",
    "ui.panels.changes": "ui.panels.change_list",
    "ui.panels.consensus": "ui.panels.method_panel",
    "ui.panels.options": "ui.panels.forms",
    "ui.panels.paths": "workspace.locations",
    "ui.panels.review.bars": "ui.panels.review_controls",
    "ui.panels.review.panel": "ui.panels.review_panel",
    "ui.panels.review.queue": "ui.panels.review_controls",
    "ui.panels.saver": "ui.panels.export_panel",
    "ui.panels.sentences": "ui.panels.passage_list",
    "ui.panels.summary": "ui.panels.project_panel",
    "ui.passages": "ui.passage_view",
    "ui.report": "ui.html_report",
    "ui.report.page": "ui.html_report lab.headless",
    "ui.report.parts": "ui.html_report",
    "ui.spans.passage": "ui.spans.content",
    "ui.training": "ui.panels.training_panel ui.charts",
    "ui.training.bench": "ui.panels.training_panel",
    "ui.training.charts": "ui.charts",
    "ui.training.form": "ui.panels.training_forms",
    "ui.training.summary": "ui.panels.training_panel",
    "ui.training.trial": "ui.panels.training_forms",
    "ui.workspace.fits": "workspace.fits",
    "ui.workspace.sources": "workspace.locations",
    "ui.workspace": "workspace",
    "ui.workspace.workspace": "workspace",
}


class MovedModules(MetaPathFinder, Loader):
    """Makes a module for each old path, which fetches a name from its new home on first use."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        moved = package == "crowdlab" and old in MOVED
        return ModuleSpec(name, self, is_package=True) if moved else None

    def exec_module(self, module: ModuleType) -> None:
        homes = MOVED[module.__name__.removeprefix("crowdlab.")].split()

        def fetch(name: str) -> Any:
            for home in (import_module(f"crowdlab.{each}") for each in homes):
                if hasattr(home, name):
                    return getattr(home, name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = fetch


def keep_old_paths() -> None:
    # First in line, since a folder that an upgrade left behind would pass for an empty package.
    sys.meta_path.insert(0, MovedModules())
