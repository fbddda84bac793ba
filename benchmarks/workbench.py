"""How long the workbench takes to answer on all of PICO, in JupyterLab and Chromium.

    python benchmarks/workbench.py [--source pico] [--repeats 9]

A time runs from the input event in the browser to the frame after the span view has been redrawn.
"""

import argparse
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browser import launch_chromium, start_lab, visit

TARGET = 200  # milliseconds
TIMER = """async (node, value) => {
  const redrawn = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("no answer in 20 s")), 20000);
    const observer = new MutationObserver(() => { observer.disconnect(); resolve(); });
    observer.observe(node.closest(".cl-panel").querySelector(".cl-spans"), { childList: true });
  });
  const start = performance.now();
  if (value === null) {
    for (const type of ["mousedown", "mouseup"]) {
      node.dispatchEvent(new MouseEvent(type, { bubbles: true }));
    }
    node.click();
  } else if (node.tagName === "SELECT") {
    node.selectedIndex = value;
    node.dispatchEvent(new Event("change", { bubbles: true }));
  } else {
    node.value = value;
    node.dispatchEvent(new Event("input", { bubbles: true }));
  }
  await redrawn;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""


def actions(workers, compare, review, sample):
    """By name, the controls to use in turn, each with its new value, or None for a click."""

    def field(label):
        return compare.get_by_label(label, exact=True)

    rows = workers.locator("tr[data-action]")
    return {
        "select a worker": [(rows.nth(number), None) for number in range(9)],
        "turn a page": [(compare.locator("[data-action=next]"), None)],
        "ask why": [(compare.locator(".cl-mark").first, None)],
        "filter by disagreement": [(field("Methods disagree"), None)],
        "filter by error": [(field("Error"), n) for n in (1, 2, 4, 0)],
        "filter by confidence": [(field("Confidence"), n) for n in (2, 0)],
        "filter by worker": [(field("Worker"), n) for n in (1, 2, 0)],
        "filter by text": [(compare.get_by_placeholder("Search"), t) for t in ("dose", "e", "")],
        "show token posteriors": [(field("Word probabilities"), None)],
        "confirm a dispute": [(review.locator("[data-action=Enter]"), None)],
        "confirm in the sample": [(sample.locator("[data-action=Enter]"), None)],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="pico")
    parser.add_argument("--repeats", type=int, default=9)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        start_lab(Path(folder)) as lab,
        launch_chromium() as chromium,
        visit(chromium, height=1000) as page,
    ):
        received = []
        page.on("websocket", lambda ws: ws.on("framereceived", lambda f: received.append(len(f))))
        opening = f"from crowdlab import ui\nwork = ui.open_workspace(source={args.source!r})"
        panels = ("WorkersPanel", "ComparePanel", "ReviewPanel")
        cells = [*(f"ui.{name}(work)" for name in panels), "ui.ReviewPanel(work, sample=True)"]
        lab.write("timed.ipynb", opening, *cells)
        lab.run(page, "timed.ipynb")

        print(f"{'':24}{'median':>10}{'slowest':>10}{'most sent':>12}   (target: {TARGET} ms)")
        for name, steps in actions(
            *map(page.locator(".cl-panel:has(.cl-basis)").nth, range(4))
        ).items():
            # Whole rounds, so that each filter ends up off again.
            times, sizes, turns = [], [], cycle(steps)
            while len(times) < args.repeats or len(times) % (2 * len(steps)):
                control, value = next(turns)
                control.scroll_into_view_if_needed()
                page.wait_for_timeout(200)
                received.clear()
                times.append(control.evaluate(TIMER, value))
                sizes.append(sum(received))
            print(f"{name:24}{median(times):7.0f} ms{max(times):7.0f} ms{max(sizes) / 1e3:9.0f} kB")


if __name__ == "__main__":
    main()
