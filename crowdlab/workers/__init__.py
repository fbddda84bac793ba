"""Whom to trust: scores, errors and flags, copies, and whether cheap annotators are good enough."""

from crowdlab.workers.analysis import WorkerAnalysis
from crowdlab.workers.assessment import Assessment
from crowdlab.workers.flags import FLAGS
from crowdlab.workers.leave_out import Exclusion, exclude
from crowdlab.workers.stretches import copied_stretches

__all__ = ["FLAGS", "Assessment", "Exclusion", "WorkerAnalysis", "copied_stretches", "exclude"]
