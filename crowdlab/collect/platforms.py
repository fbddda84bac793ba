"""A round's tasks for outside platforms. Hidden gold is mixed in, and nothing marks it."""

import csv
import html
import json
import re
from collections import Counter

from crowdlab import io
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode, Role, bare
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Unit
from crowdlab.io.formats.label_studio.writing import labelling_config
from crowdlab.storage.files import PathLike, staged

PLATFORMS = ("label-studio", "mturk")
# This element submits by itself, and must not stand inside a <crowd-form>.
_MTURK_LAYOUT = """\
<script src="https://assets.crowd.aws/crowd-html-elements.js"></script>
<crowd-entity-annotation name="spans" header="{title}" labels="{labels}" text="${{text_html}}">
  <short-instructions>{instructions}</short-instructions>
  <full-instructions header="{title}">{instructions}</full-instructions>
</crowd-entity-annotation>
"""


def write_tasks(job: Job, path: PathLike, platform: str, round: int | None = None) -> int:
    """Write the tasks in their shuffled order, and return how many there are."""
    if platform not in PLATFORMS:
        raise InputError(f"There is no {platform!r}. Choose one of: {', '.join(PLATFORMS)}.")
    if platform == "mturk" and job.round(round).mode != Mode.ANNOTATE:
        raise InputError(
            "An MTurk batch holds texts alone, and this round has pre-filled spans. Choose an "
            "annotation round with --round, or label-studio."
        )
    tasks = _tasks(job, round)
    if platform == "label-studio":
        io.write(tasks, path, to="label-studio")
    else:
        with staged(path) as place, place.open("w", encoding="utf-8", newline="") as out:
            rows = ((_inert(unit.id), _inert(unit.text)) for unit in tasks.corpus)
            csv.writer(out).writerows([("id_html", "text_html"), *rows])
    return len(tasks)


def platform_setup(job: Job, platform: str) -> str:
    """The Label Studio labelling configuration, or the MTurk layout, that the tasks fit."""
    schema = job.schema
    if platform == "label-studio":
        return labelling_config(schema.labels, dict.fromkeys(kind.label for kind in schema.links))
    meanings = (f"{label}: {meaning}" for label, meaning in schema.labels.items())
    paragraphs = [*schema.instructions.split("\n\n"), *meanings]
    return _MTURK_LAYOUT.format(
        title=_inert(schema.title),
        labels=_inert(json.dumps([{"label": label} for label in schema.labels])),
        instructions="".join(f"<p>{_inert(each)}</p>" for each in paragraphs),
    )


def _tasks(job: Job, round: int | None) -> Consensus:
    served = [task for task in job.tasks(round).values() if task.role in (Role.WORK, Role.HIDDEN)]
    seen: Counter[int] = Counter()
    units = []
    for task in served:
        unit = job.units[task.unit]
        seen[task.unit] += 1
        version = f"~{seen[task.unit]}" if seen[task.unit] > 1 else ""
        units.append(Unit(unit.id + version, unit.text))
    corpus = Corpus(units, labels=job.schema.labels, name=job.name)
    return Consensus(corpus, [bare(task.given) for task in served], method="pre-filled")


def _inert(text: str) -> str:
    """MTurk pastes a cell into its page as it is and refuses emoji, and a spreadsheet may take a
    cell for a formula. Character references make the text harmless to all three."""
    risky = r"^[=+\-@\t]|[\r\n$\U00010000-\U0010ffff]"
    return re.sub(risky, lambda found: f"&#{ord(found[0])};", html.escape(text))
