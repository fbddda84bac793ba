"""The workbench: what the notebooks call. Names load on first use, as the package's do."""

from typing import Any

from crowdlab.errors import needs_extra
from crowdlab.registry import resolve

_HOMES = {
    "AgreementPanel": "panels.agreement",
    "ComparePanel": "panels.compare",
    "ConfusionPanel": "panels.consensus",
    "DataPanel": "panels.data",
    "ExportPanel": "panels.export",
    "MethodPanel": "panels.consensus",
    "NextJudgmentsPanel": "panels.plan",
    "QualityPanel": "panels.plan",
    "ReadingPanel": "panels.compare",
    "ReviewPanel": "panels.review",
    "SpanView": "spans",
    "WorkersPanel": "panels.workers",
    "TrainingBench": "training",
    "Workspace": "workspace",
    "open_workspace": "panels.summary",
    "write_report": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crowdlab.ui' has no attribute {name!r}")
    with needs_extra("lab"):
        return resolve(f"crowdlab.ui.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
