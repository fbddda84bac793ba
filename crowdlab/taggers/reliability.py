"""How far each worker agrees with one answer, as a tagger's prior about them."""

import numpy as np

from crowdlab.core.corpus import Corpus
from crowdlab.core.tags import TagSet
from crowdlab.taggers.lesson import answers as answers_by
from crowdlab.taggers.passages import Answers, Passages

IMAGINED_SPANS = 20


def agreement(answers: Answers, tags: np.ndarray, n_workers: int) -> np.ndarray:
    """Each worker's span F1 against `tags`, and last that of a newcomer.

    Everyone starts with some spans of the crowd's average quality, so that a worker who did
    little is neither perfect nor worthless.
    """
    common, total = (
        np.bincount(answers.worker, side, n_workers + 1) for side in answers.matches(tags)
    )
    average = (common.sum() + 1) / (total.sum() + 2)
    return (common + IMAGINED_SPANS * average) / (total + IMAGINED_SPANS)


def consensus_tags(corpus: Corpus, passages: Passages, tagset: TagSet) -> np.ndarray:
    """Each token's tag by Dawid-Skene, which needs no text model and no gold."""
    return Answers.of(answers_by(corpus, "dawid-skene", {}), passages, tagset).tags
