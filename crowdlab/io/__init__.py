"""Reading annotation tools' exports, and writing a corpus or a consensus back.

A read passes through `intake` (bytes to text and rows), `formats` (what each tool's file claims)
and `assemble` (people, offsets, matching). `crowdlab.read` is its door.
"""

from crowdlab.io.formats import READERS, WRITERS
from crowdlab.io.intake.walk import Upload
from crowdlab.io.lines import answer_line, iter_units, unit_line
from crowdlab.io.options import ReadOptions
from crowdlab.io.report import LoadReport
from crowdlab.io.writing import write, write_table

__all__ = [
    "READERS",
    "WRITERS",
    "LoadReport",
    "ReadOptions",
    "Upload",
    "answer_line",
    "iter_units",
    "unit_line",
    "write",
    "write_table",
]
