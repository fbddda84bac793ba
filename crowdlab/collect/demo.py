"""Scratch jobs on the sample, for the notebook. Each call starts afresh."""

import atexit
import shutil
import tempfile
from pathlib import Path

from crowdlab.collect.desk import Desk
from crowdlab.collect.job import Job
from crowdlab.collect.plan import Mode
from crowdlab.collect.prepare import create_job, start_round
from crowdlab.collect.rehearsal import rehearse
from crowdlab.collect.schema import Schema
from crowdlab.collect.settings import Settings
from crowdlab.datasets.sample import load_sample
from crowdlab.datasets.simulate import make_crowd


def sample_job() -> Job:
    """A job that simulated workers have annotated, corrected in part, and linked."""
    job = _scratch_job()
    crowd = make_crowd(careful=16, lazy=3, sloppy=3, confused=3, spammer=2)
    rehearse(job, crowd)
    for mode, units in ((Mode.CORRECT, 25), (Mode.LINK, None)):
        start_round(job, mode, units=units, force=True)
        rehearse(job, crowd)
    return job


def sample_desk() -> Desk:
    """The desk of the first annotator on a new job."""
    job = _scratch_job()
    return Desk(job, job.roster.invite("you").key)


def _scratch_job() -> Job:
    folder = tempfile.mkdtemp(prefix="crowdlab-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    settings = Settings(seed=0, training_units=18)  # not every unit has links to train on
    return create_job(Path(folder, "sample.job"), load_sample(), _schema(), settings)


def _schema() -> Schema:
    """The medication schema with its nine attributes as one, as the sample has them."""
    full = Schema.load("medication")
    entities = full.links[0].heads
    meaning = "How, when or how much of it is taken: 500 mg, oral, twice daily, prior, stopped"
    examples = [
        each | {"spans": {k: v if v in entities else "ATTRIBUTE" for k, v in each["spans"].items()}}
        for each in full.table["examples"]
        if "spans" in each
    ]
    changes = {
        "labels": {label: full.labels[label] for label in entities} | {"ATTRIBUTE": meaning},
        "links": [full.table["links"][0] | {"to": ["ATTRIBUTE"]}],
        "examples": examples,
        "quiz": [],
    }
    return Schema(full.table | changes)
