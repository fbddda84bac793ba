"""Whom to trust: each worker's scores, errors and flags, and the effect of leaving one out."""

from crowdlab.workers.analysis import WorkerAnalysis
from crowdlab.workers.flags import FLAGS
from crowdlab.workers.leave_out import Exclusion, exclude

__all__ = ["FLAGS", "Exclusion", "WorkerAnalysis", "exclude"]
