"""Reading answers side by side, deciding disputes, and planning more judgments. No widgets."""

from crowdlab.review.comparison import Comparison, Selection
from crowdlab.review.disputes import Candidate, Dispute
from crowdlab.review.passage import Passage, Row
from crowdlab.review.planning import next_judgments, quality_curve, write_tasks
from crowdlab.review.session import Review, known_answers

__all__ = [
    "Candidate",
    "Comparison",
    "Dispute",
    "Passage",
    "Review",
    "Row",
    "Selection",
    "known_answers",
    "next_judgments",
    "quality_curve",
    "write_tasks",
]
