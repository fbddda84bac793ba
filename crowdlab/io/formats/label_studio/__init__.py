"""Label Studio: exports in, tasks with predictions out."""

from crowdlab.io.formats.label_studio.reading import GROUND_TRUTH, detect, read
from crowdlab.io.formats.label_studio.writing import labelling_config, write
from crowdlab.io.output import Writer
from crowdlab.io.raw import Format

__all__ = ["FORMAT", "GROUND_TRUTH", "WRITER", "labelling_config"]

FORMAT = Format("label-studio", detect, read, local_ids=True, copies_tasks=True)
WRITER = Writer("label-studio", write, ".json")
