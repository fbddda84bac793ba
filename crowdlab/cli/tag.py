"""`crowdlab tag`."""

import logging

import crowdlab
from crowdlab.cli.data import Data, Target
from crowdlab.cli.guard import Input
from crowdlab.cli.method import Threshold
from crowdlab.core.errors import counted

log = logging.getLogger(__name__)


def run(
    model: Input, /, data: Data = Data(), *, target: Target, threshold: Threshold = None
) -> None:
    """
    Args:
        model: The folder that `crowdlab train` wrote.
    """
    from crowdlab.metrics import evaluate, usual_match

    tagger = crowdlab.Tagger.load(model)
    corpus = data.read(annotations=False)
    target.write(found := tagger.predict(corpus, threshold=threshold))
    spans = counted(sum(map(len, found.spans)), "spans")
    log.info(f"Wrote {spans} in {counted(len(found), 'texts')} to {target.output}.")
    if corpus.scoring_gold:
        scores = evaluate(found, match=usual_match(corpus))
        log.info(
            f"Against the gold of {counted(len(scores.units), 'texts')} ({scores.match} match): "
            f"precision {scores.precision:.1%}, recall {scores.recall:.1%}, F1 {scores.f1:.1%}."
        )
