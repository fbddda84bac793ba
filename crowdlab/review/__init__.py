"""Reading answers side by side, deciding disputes, and planning more judgments. No widgets."""

from crowdlab.review.bulk import Preview, offers, recurring, recurring_labels
from crowdlab.review.comparison import Comparison, Selection, threshold_curve
from crowdlab.review.disputes import Answer, Candidate, Dispute
from crowdlab.review.links import LinkReview
from crowdlab.review.passage import Passage, Row
from crowdlab.review.planning import next_judgments, quality_curve, write_tasks
from crowdlab.review.polls import Poll
from crowdlab.review.progress import Progress
from crowdlab.review.rules import EdgeRule, LabelRule, PhraseRule
from crowdlab.review.session import Review, known_answers

__all__ = [
    "Answer",
    "Candidate",
    "Comparison",
    "Dispute",
    "EdgeRule",
    "LabelRule",
    "LinkReview",
    "Passage",
    "PhraseRule",
    "Poll",
    "Preview",
    "Progress",
    "Review",
    "Row",
    "Selection",
    "known_answers",
    "next_judgments",
    "offers",
    "quality_curve",
    "recurring",
    "recurring_labels",
    "threshold_curve",
    "write_tasks",
]
