"""Choose a method's settings by cross-validation on the gold that the user offers."""

from itertools import product
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from crowdlab.aggregate.base import Aggregator, Progress, fingerprints
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known, Span

if TYPE_CHECKING:
    import pandas as pd

if TYPE_CHECKING:
    from crowdlab.metrics import Match

Method = TypeVar("Method", bound=Aggregator)
_FOLDS = 3


def tune(
    model: Method,
    corpus: Corpus,
    known: Known,
    *,
    folds: int = _FOLDS,
    match: "Match | None" = None,
    progress: Progress | None = None,
) -> "tuple[Method, pd.DataFrame]":
    """An unfitted copy of `model` with the best settings of its `grid`, and every setting's F1.

    Each fold of `known` is scored by a fit that was given only the other folds. A document stays
    in one fold if there are enough documents. A tie keeps the settings that `model` has.
    """
    import pandas as pd

    from crowdlab.metrics import evaluate, usual_match  # slow, and every aggregate imports this

    corpus.check_known(known)
    if not model.grid:
        raise InputError(f"{model.name} has no settings to tune. Fit it as it is.")
    if not 2 <= folds <= len(known):
        raise InputError(f"Tuning needs at least 2 folds, and a gold text for each of {folds}.")
    scored = corpus.select(sorted(corpus.positions[unit_id] for unit_id in known))
    groups = scored.documents()
    groups = groups if len(groups) >= folds else [[position] for position in range(len(scored))]
    parts = [[p for group in groups[fold::folds] for p in group] for fold in range(folds)]

    own = tuple(getattr(model, name) for name in model.grid)
    choices = list(dict.fromkeys([own, *product(*model.grid.values())]))
    candidates = [model.clone(**dict(zip(model.grid, values, strict=True))) for values in choices]
    scores = []
    for done, candidate in enumerate(candidates, 1):
        answers: dict[str, tuple[Span, ...]] = {}
        for part in map(scored.select, parts):
            rest = {key: spans for key, spans in known.items() if key not in part.positions}
            found = candidate.clone().fit(corpus, known=rest).predict(part)
            answers.update(zip(part.positions, found.spans, strict=True))
        held_out = Consensus(scored, [answers[unit.id] for unit in scored])
        scores.append(evaluate(held_out, known, match=match or usual_match(corpus)).f1)
        if progress:
            progress(done, len(candidates))
    table = pd.DataFrame(choices, columns=list(model.grid)).assign(f1=scores)
    best = candidates[int(np.nan_to_num(scores, nan=1).argmax())]
    best.tuned_on_ |= fingerprints(corpus, known)
    return best, table


def retune(model: Method, corpus: Corpus, known: Known) -> Method:
    """As `tune`, but with no trace of the settings that an earlier tuning chose."""
    others = {name: value for name, value in model.get_params().items() if name not in model.grid}
    untuned = type(model)(**others)
    return tune(untuned, corpus, known)[0] if len(known) >= _FOLDS else untuned
