"""How long filtering, paging, selecting a worker and deciding take on all of PICO, without widgets.

python benchmarks/paging.py
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import crowdlab
from crowdlab.review import Comparison, Review
from crowdlab.workers import WorkerAnalysis


def timed(name: str, action: Callable[[], Any]) -> Any:
    """One cold call, as a user's first click is."""
    start = perf_counter()
    result = action()
    print(f"{1000 * (perf_counter() - start):8.0f} ms  {name}")
    return result


def main(folder: str) -> None:
    corpus = crowdlab.read("pico")
    model = crowdlab.aggregator().fit(corpus)
    answers = {"auto": model.predict(corpus), "majority": crowdlab.Majority().fit_predict(corpus)}
    print("Once:")
    analysis = timed("score the workers", lambda: WorkerAnalysis(corpus, model))
    comparison = timed("index the comparison", lambda: Comparison(answers, analysis))
    review = timed("rank the queue", lambda: Review(corpus, model, Path(folder, "review.sqlite")))

    print("At each click (target: 200 ms):")
    busiest, second = analysis.table["units"].nlargest(2).index
    for filters in (
        {"worker": busiest, "kind": "missed"},
        {"disagree": True},
        {"label": corpus.labels[0]},
        {"below": 0.9},
        {"text": "e"},
        {"pair": (busiest, second)},
    ):
        found = timed(f"filter {filters}", lambda own=filters: comparison.select(**own))
        timed(
            f"its last page, of {len(found):,} passages",
            lambda own=found: own.page(own.pages() - 1),
        )
    timed("a worker's confusion matrix", lambda: analysis.confusion(busiest))
    dispute = timed("open a dispute", lambda: review.dispute(0))
    timed("confirm it", lambda: review.confirm(dispute))
    timed("undo", review.undo)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
