"""Annotation jobs with quality control, after Zhai et al. (JMIR 2013). Nothing here draws.

Names load on first use: each annotator's page is a process, and should start quickly.
"""

from crowdlab.core.registry import lazily

_MODULES = {
    "Desk": "desk",
    "Figures": "figures",
    "Job": "job",
    "Rules": "quality",
    "Schema": "schema",
    "Settings": "plan",
    "Sweep": "sweep",
    "create_job": "prepare",
    "job_consensus": "outcome",
    "job_judgments": "outcome",
    "join_documents": "units",
    "pooling_test": "sweep",
    "rehearse": "rehearsal",
    "replay": "vetting",
    "revise_schema": "prepare",
    "sample_desk": "rehearsal",
    "sample_job": "rehearsal",
    "split_documents": "units",
    "start_round": "prepare",
}
__all__ = list(_MODULES)
__getattr__ = lazily(__name__, _MODULES)
