"""Scores against gold, their uncertainty, agreement between workers, and kinds of error."""

from crowdlab.metrics.agreement import Agreement
from crowdlab.metrics.bootstrap import Difference, intervals, paired_bootstrap, span_bootstrap
from crowdlab.metrics.confusions import confused_labels, disputed_phrases
from crowdlab.metrics.diagnosis import Diagnosis
from crowdlab.metrics.error_kinds import KINDS, changes, find_errors
from crowdlab.metrics.matching import MATCHES, Match, usual_match
from crowdlab.metrics.questions import question_scores
from crowdlab.metrics.scores import Scores, evaluate, evaluate_links, evaluate_tags
from crowdlab.metrics.systems import MQM_WEIGHTS, SystemScores

__all__ = [
    "KINDS",
    "MATCHES",
    "MQM_WEIGHTS",
    "Agreement",
    "Diagnosis",
    "Difference",
    "Match",
    "Scores",
    "SystemScores",
    "changes",
    "confused_labels",
    "disputed_phrases",
    "evaluate",
    "evaluate_links",
    "evaluate_tags",
    "find_errors",
    "intervals",
    "paired_bootstrap",
    "question_scores",
    "span_bootstrap",
    "usual_match",
]
