"""Stage 3 of a read: from the records of all files to units, the same way for every format."""

from collections.abc import Sequence

from crowdlab.core.records import Unit
from crowdlab.io.assemble import (
    answers,
    attributes,
    context,
    layers,
    quotes,
    repeats,
    rounds,
    spans,
    texts,
    units,
    versions,
    workers,
)
from crowdlab.io.blank import leave_out_unread
from crowdlab.io.load import Load
from crowdlab.io.records import Export


def assemble(exports: Sequence[Export], load: Load) -> list[Unit]:
    spans.drop_placeholders(exports, load)
    leave_out_unread(exports, load)
    spans.agree_on_tags(exports, load)
    repeats.join_columns(exports, load)
    field = versions.version_field(exports, load)
    workers.name_workers(exports, load, has_versions=bool(field))
    if field:
        versions.split_versions(exports, field, load)
    context.add_context(exports, load)
    repeats.join_passes(exports, load)
    answers.count_found(exports, load)
    repeats.drop_earlier_exports(exports, load)
    answers.find_gold(exports, load)
    quotes.place_quotes(exports, load)
    attributes.find_attributes(exports, load)
    rounds.give_answers_their_round(exports, load)
    answers.leave_out(exports, load)
    layers.choose_labels(exports, load)
    texts.agree_on_breaks(exports, load)
    for export in exports:
        spans.repair(export, load)
    return units.build(exports, load)
