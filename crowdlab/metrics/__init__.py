"""Scores against gold, their uncertainty, agreement between workers, and kinds of error."""

from crowdlab.metrics.bootstrap import Difference, intervals, paired_bootstrap, span_bootstrap
from crowdlab.metrics.matching import MATCHES, Match, usual_match
from crowdlab.metrics.scores import Scores, evaluate, evaluate_links, evaluate_tags

__all__ = [
    "MATCHES",
    "Difference",
    "Match",
    "Scores",
    "evaluate",
    "evaluate_links",
    "evaluate_tags",
    "intervals",
    "paired_bootstrap",
    "span_bootstrap",
    "usual_match",
]
