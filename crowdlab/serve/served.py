"""What runs in the kernel behind each served page."""

import logging
import os
import sys

import comm

from crowdlab.collect.desk import Desk
from crowdlab.collect.job import Job
from crowdlab.ui.collect.annotator import Annotator

JOB_VARIABLE = "CROWDLAB_JOB"
KEY_VARIABLE = "CROWDLAB_KEY"


def open_page() -> Annotator:
    """The page of the annotator whom the server let in. The browser has no say in who that is."""
    comm.get_comm_manager().targets.pop("jupyter.widget")  # or a browser could create widgets
    log = logging.getLogger("crowdlab")
    log.addHandler(logging.StreamHandler(sys.__stderr__))  # sys.stderr goes to the browser
    log.propagate = False
    return Annotator(Desk(Job(os.environ[JOB_VARIABLE]), os.environ[KEY_VARIABLE]))
