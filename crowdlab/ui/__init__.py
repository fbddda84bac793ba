"""The workbench: what the notebooks call. Names load on first use, as the package's do."""

from crowdlab.core.registry import lazily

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
    "Workspace": "panels.summary",
    "open_workspace": "panels.summary",
    "write_report": "report",
}
__all__ = list(_HOMES)
__getattr__ = lazily(__name__, _HOMES, extra="lab")


def __dir__() -> list[str]:
    return __all__
