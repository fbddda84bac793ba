"""The workbench: what the notebooks call. Names load on first use, as the package's do."""

import lazy_loader

from crowdlab.core.errors import needs_extra

_load, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "assessment_view": ["cost_chart", "quality_chart"],
        "html_report": ["write_report"],
        "kit.page": ["BackToTop", "set_up_notebook"],
        "panels.agreement_panel": ["AgreementPanel"],
        "panels.assessment_panel": ["AssessmentPanel"],
        "panels.bulk_panel": ["RulesPanel"],
        "panels.compare_panel": ["ComparePanel", "ReadingPanel"],
        "panels.data_panel": ["DataPanel"],
        "panels.export_panel": ["ExportPanel"],
        "panels.finishing_panels": ["ApprovalPanel", "LabelStudioPanel", "ReleasePanel"],
        "panels.iterations_panel": ["IterationsPanel"],
        "panels.method_panel": ["ConfusionPanel", "MethodPanel", "ThresholdPanel"],
        "panels.panel": ["SectionPanel"],
        "panels.plan_panel": ["NextJudgmentsPanel", "QualityPanel"],
        "panels.project_panel": ["open_workspace"],
        "panels.review_panel": ["LinksPanel", "ReviewPanel"],
        "panels.training_panel": ["TrainingBench"],
        "panels.workers_panel": ["WorkersPanel"],
        "spans": ["SpanView"],
    },
)
__getattr__ = needs_extra("lab")(_load)
