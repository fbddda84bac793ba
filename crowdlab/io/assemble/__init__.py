"""From what the files claim to one corpus. The hard parts are solved here, once for all formats."""

from collections.abc import Sequence

from crowdlab.core.records import Unit
from crowdlab.io.assemble import layers, people, selection, sentences, spans, units
from crowdlab.io.job import Job
from crowdlab.io.raw import Export


def assemble(exports: Sequence[Export], job: Job) -> list[Unit]:
    people.name_workers(exports, job)
    selection.count_found(exports, job)
    selection.find_gold(exports, job)
    selection.leave_out(exports, job)
    layers.choose_labels(exports, job)
    sentences.agree_on_breaks(exports, job)
    for export in exports:
        spans.repair(export, job)
    return units.build(exports, job)
