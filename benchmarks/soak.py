"""Ten annotators in Chromium give 1,000 answers while the server is killed 20 times: `make soak`.

It fails unless every answer that a page called saved is in the export, unchanged and exactly once,
and the export holds nothing that was not handed in.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from browser import launch_chromium
from collect_browser import Server
from collect_helpers import make_job
from playwright.sync_api import Browser

import crowdlab
from crowdlab.cli import main as command
from crowdlab.collect import Job
from crowdlab.collect.roster import Annotator

STALLED = 600  # seconds without a new answer
# Marks a random word by keyboard, hands in what it sees, and reports what the page then says.
ANNOTATOR = """
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key }));
const find = (selector) => document.querySelector(selector);
const report = (event, answer) => console.log("soak " + JSON.stringify({ event, ...answer }));

new MutationObserver(() => {
  const { state, ticket } = find(".cl-saving")?.dataset ?? {};
  const last = JSON.parse(sessionStorage.getItem("last"));
  if (last && ticket !== last.ticket && ["saved", "refused"].includes(state)) {
    report(state, last);
    sessionStorage.removeItem("last");
  }
}).observe(document, { subtree: true, attributeFilter: ["data-state"] });

(async () => {
  for (;;) {
    await pause(50 + 200 * Math.random());
    const [saving, line] = [find(".cl-saving"), find(".cl-task .cl-text")];
    if (!saving || "handedIn" in saving.dataset || saving.dataset.silence !== "0") continue;
    const marks = [...document.querySelectorAll(".cl-answer bdi")].map((each) => each.textContent);
    if (!line?.offsetParent) {
      if (find("[data-action=next]")) console.log("finished");
    } else if (marks.length) {
      const answer = { ticket: saving.dataset.ticket, text: line.textContent, marks };
      sessionStorage.setItem("last", JSON.stringify(answer));
      report("handed in", answer);
      press("Enter");
      if (Math.random() < 0.3) press("Enter");
    } else if (sessionStorage.getItem("marked") !== saving.dataset.ticket) {
      sessionStorage.setItem("marked", saving.dataset.ticket); // and then wait for the mark to show
      for (let words = 1 + Math.floor(5 * Math.random()); words; words--) press("ArrowRight");
      press("1");
    }
  }
})();
"""


class Soak:
    """Every annotator answers every task, and the server is killed at random points."""

    def __init__(self, job: Job, server: Server, kills: int) -> None:
        self.job, self.server, self.answers = job, server, job.wanted()
        self.due = sorted(random.Random(0).sample(range(1, self.answers), kills), reverse=True)
        self.events: dict[str, list[tuple]] = defaultdict(list)
        self.finished: set[str] = set()
        self.stranded = 0

    def work(self, browser: Browser, annotators: list[Annotator]) -> None:
        """Have these annotators work side by side until they have finished."""
        links = {}
        for name, key, *_ in annotators:
            page = browser.new_context(viewport={"width": 640, "height": 360}).new_page()
            page.on("console", lambda message, name=name: self._hear(name, message.text))
            page.add_init_script(ANNOTATOR)
            links[page] = f"http://127.0.0.1:{self.server.port}/{key}/"
            page.goto(links[page], wait_until="commit", timeout=0)
        stored, progressed = 0, time.monotonic()
        while not all(name in self.finished for name, *_ in annotators):
            page.wait_for_timeout(100)
            if stored < (stored := self.answers - self.job.wanted()):
                progressed = time.monotonic()
            if time.monotonic() - progressed > STALLED:
                sys.exit(f"Nothing has been stored for {STALLED} seconds, after {stored} answers.")
            if self.due and stored >= self.due[-1]:
                self.due.pop()
                self.server.kill()
                print(f"Killed the server after {stored} answers.", flush=True)
                self.server.start()
            for each, link in links.items():
                if each.url.startswith("chrome-error:"):  # killed just as the page was loading
                    self.stranded += 1
                    each.goto(link, wait_until="commit", timeout=0)
        for each in links:
            each.context.close()

    def _hear(self, name: str, message: str) -> None:
        if message == "finished":
            self.finished.add(name)
        elif message.startswith("soak "):
            said = json.loads(message.removeprefix("soak "))
            self.events[said["event"]].append((name, said["text"], tuple(said["marks"])))


def main(folder: Path, annotators: int, at_once: int, answers: int, kills: int) -> bool:
    job = make_job(folder, count=answers // annotators, gold=0, gold_share=0, judgments=annotators)
    team = [job.roster.invite(f"annotator-{number}") for number in range(annotators)]
    began = time.monotonic()
    with launch_chromium() as browser, Server(job.store.path) as server:
        soak = Soak(job, server, kills)
        for first in range(0, annotators, at_once):
            soak.work(browser, team[first : first + at_once])

    events = soak.events
    export = folder / "judgments.jsonl"
    command(["collect", "export", str(job.store.path), "--what=judgments", f"--output={export}"])
    exported = Counter(
        (each.worker, unit.text, tuple(s.covered(unit.text) for s in each.spans))
        for unit in crowdlab.read(export)
        for each in unit.judgments
    )
    faults = {
        "called saved, but not exported exactly once": sum(
            exported[a] != 1 for a in events["saved"]
        ),
        "handed in, but not exported": len(set(events["handed in"]) - set(exported)),
        "exported, but never handed in": len(set(exported) - set(events["handed in"])),
        "refused": len(events["refused"]),
        "kills left undone": len(soak.due),
    }
    figures = {
        "annotators who answered": len({name for name, _, _ in exported}),
        "answers exported": exported.total(),
        "answers called saved": len(events["saved"]),
        "pages reloaded by hand, from the browser's error page": soak.stranded,
        "seconds": round(time.monotonic() - began),
    }
    print(*(f"{count:6} {what}" for what, count in (figures | faults).items()), sep="\n")
    for answer in set(events["handed in"]) ^ set(exported):
        print("Only exported:" if answer in exported else "Only handed in:", *answer)
    return bool(events["saved"]) and not any(faults.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"annotators": 10, "at-once": 10, "answers": 1000, "kills": 20}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch), **vars(parser.parse_args())) else 1)
