"""How soon a review shows its next question, and how well it knows the errors that are left.

    python benchmarks/review.py [speed] [left]

`speed` answers questions on PICO in JupyterLab and Chromium, a second apart, while the model
learns. A time runs from the click to the frame after the next question has been drawn. `left`
lets gold answer, and needs CROWDLAB_DATA.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import report
from workbench import TARGET, TIMER, launch_chromium, start_lab, visit

import crowdlab
from crowdlab.review import Review
from crowdlab.review.passage import reaching
from crowdlab.workspace import Workspace

DECISIONS, ANSWERS = (30, 3000), 24
CORPORA = ["oei-dev", "btc-e-loc", "tempeval-time", "events-crowd", "nemo-pilot", "mbic"]
CORPORA += ["ebm-outcomes", "climate-llm", "biodiv-llm", "wnut17-systems"]


def answer(review, rank):
    """By turns the present answer and the next one. Gives the seconds that the processor took."""
    began = time.process_time()
    dispute = review.dispute(rank)
    review.confirm(dispute, dispute.answers[rank % 2].spans)
    return time.process_time() - began


def speed():
    with (
        tempfile.TemporaryDirectory() as folder,
        start_lab(Path(folder)) as lab,
        launch_chromium() as chromium,
        visit(chromium, height=1000) as page,
    ):
        other = Workspace(lab.folder / "crowdlab-work").choose("pico").review()
        lab.write(
            "timed.ipynb",
            "from crowdlab import ui",
            "desk = ui.ReviewPanel(ui.open_workspace())\ndesk",
        )
        lab.run(page, "timed.ipynb")
        medians = []
        for count in DECISIONS:
            ranks = other.queue.index[~other.queue["done"]][ANSWERS * 4 :]
            costs = [answer(other, rank) for rank in ranks[: count - len(other.history())]]
            page.get_by_text(f"{count:,} decisions saved").wait_for()
            taught, times = lab.evaluate(page, "id(desk.review.model)"), []
            for turn in range(ANSWERS):
                page.wait_for_timeout(1000)
                keys = page.locator("[data-action=Enter], [data-action=f], [data-action=x]")
                times.append(keys.nth(turn % 2).evaluate(TIMER, None))
            assert lab.evaluate(page, "id(desk.review.model)") != taught, "it never learned"
            other.sync()
            medians.append(median(times))
            figures = f"median {medians[-1]:.0f} ms, slowest {max(times):.0f} ms"
            report(f"The next question after {count:,} decisions", figures, f"{TARGET} ms")
            report("  An answer in Python", f"{1000 * median(costs[-ANSWERS:]):.1f} ms")
        report("The later median over the earlier", f"{medians[1] / medians[0]:.2f}", "1")


def left():
    for name in CORPORA:
        corpus = crowdlab.read(Path(os.environ["CROWDLAB_DATA"], "crowds", f"{name}.jsonl"))
        blind = corpus.without_gold()
        review, rank, one_key = Review(blind, crowdlab.aggregator().fit(blind)), -1, []
        for _ in range(min(100, len(review.queue) // 3)):
            dispute = review.dispute(rank := review.next_open(rank))
            right = reaching(corpus[dispute.passage.position].gold.spans, dispute.place)
            one_key.append(any({*right} == {*each.spans} for each in dispute.answers))
            review.confirm(dispute, right)
        wrong = proposed = 0
        for position, unit in enumerate(corpus):
            now = {*review.answer(position)}
            odd = now ^ {*unit.gold.spans}
            wrong += len(odd)
            proposed += len(odd & now.union(*(each.spans for each in unit.judgments)))
        expected, listed = review.progress().left, sum(one_key) / len(one_key)
        report(
            f"{name} after {len(one_key)} answers",
            f"expects {expected:.0f} errors, {expected / proposed:.2f} times the {proposed} in "
            f"proposed spans ({wrong} in all); one key was right for {listed:.0%}",
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "left"]:
        {"speed": speed, "left": left}[part]()
