"""The files that a project writes: its labels, and its release."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crowdlab import __version__, io
from crowdlab.collect.units import PART_OF, reviewed_documents
from crowdlab.core.consensus import Consensus
from crowdlab.core.errors import InputError
from crowdlab.io.live_label_studio import is_address
from crowdlab.review.final_labels import with_provenance
from crowdlab.storage.files import PathLike, is_stream, staged
from crowdlab.workspace import publish
from crowdlab.workspace.projects import FILE, decisions_file
from crowdlab.workspace.publish import Release
from crowdlab.workspace.publish.gold import keeping_gold
from crowdlab.workspace.publish.names import Names

if TYPE_CHECKING:
    from crowdlab.workspace.snapshot import Snapshot

log = logging.getLogger(__name__)


def labels(project: "Snapshot", marked_by: bool = False) -> Consensus:
    """The final labels as they are saved: each span's `meta` says where it came from.

    Those of an annotation job's units are on its whole texts again.
    """
    decided = {project.corpus.units[position].id for position in project.outcome.by_hand}
    return reviewed_documents(with_provenance(project.consensus, marked_by), decided)


def export(
    project: "Snapshot",
    path: PathLike,
    to: str | None = None,
    *,
    marked_by: bool = False,
    force: bool = False,
) -> Consensus:
    """Write `labels`, and beside them in PATH.about.txt what they were made from.

    With `marked_by`, each span names its workers. Without, nothing names any.
    """
    if is_address(path):
        io.write(project.labels(), path)
        return project.labels()
    project.check_output(path)
    labels, target, names = (
        project.labels(marked_by),
        Path(path).expanduser(),
        Names(project.loaded),
    )
    basis = project.describe(names=marked_by)
    if not marked_by:
        labels = names.anonymous(labels)
        for note in names.notes():
            log.warning(note)
        basis = names.hide(basis)
    io.write(labels, target, to, force=force)
    if not is_stream(target):
        about = f"Made by crowdlab {__version__}.\n{basis}\n{project.describe_quality()}\n"
        with staged(f"{target}.about.txt") as place:
            place.write_text(about, "utf-8")
    return labels


def release(project: "Snapshot", folder: PathLike, **options: Any) -> Release:
    """As `crowdlab.release`, with the project's own share reviewed and estimate of quality."""
    corpus, by_hand = project.corpus, project.outcome.by_hand
    checked = [unit for position, unit in enumerate(corpus) if unit.gold or position in by_hand]
    labels = keeping_gold(with_provenance(project.consensus, marked_by=False), by_hand)
    labels = reviewed_documents(labels, corpus.gold)
    # The final labels join the units that a job cut from one text.
    wholes = ((unit.meta or {}).get(PART_OF) for unit in checked)
    reviewed = {unit.id for unit in checked} | {w["id"] for w in wholes if isinstance(w, dict)}
    facts: dict[str, Any] = {"reviewed": reviewed, "estimate": project.estimate}
    # The gold is in the labels already, and must not undo what the reviewer made of it.
    labels = replace(labels, corpus=labels.corpus.without_gold())
    return publish.release(labels, folder, source=corpus, **facts | options)


def check_output(project: "Snapshot", path: PathLike) -> None:
    """Refuse to write over the data or the workspace's own files."""
    target = Path(path).expanduser().resolve()
    own = [project.folder / FILE, *project.folder.glob(decisions_file(project.folder, "*").name)]
    for each in map(Path, [*project.inputs, *map(str, own)]):
        if target.exists() and target.is_relative_to(each.resolve()):
            raise InputError(f"{path} is part of your input. Choose another name.")
