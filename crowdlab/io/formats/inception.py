"""An INCEpTION or WebAnno project: where each person's work lies, and whether it is finished.

The documents themselves are in whichever format the project was exported with.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from crowdlab.core.errors import InputError, located
from crowdlab.io.files.file import File
from crowdlab.io.load import Load
from crowdlab.io.records import Export, status_of
from crowdlab.io.values import Json, name, objects

NAME = "inception"
BLANK = "INITIAL_CAS"
"""The document before anyone worked on it."""


@dataclass(frozen=True)
class Project:
    root: tuple[str, ...]
    states: dict[tuple[str | None, str | None], object]  # by document and user; None is curation

    def inside(self, file: File) -> tuple[str, ...]:
        return file.parts[len(self.root) :] if file.parts[: len(self.root)] == self.root else ()

    def holds_work(self, file: File) -> bool:
        path = self.inside(file)
        return len(path) > 2 and path[0] in ("annotation", "curation") and file.stem != BLANK

    def describe(self, export: Export, load: Load) -> None:
        """Give a document's answers their person, state and document."""
        folder, document = self.inside(export.file)[:2]
        user, curated = export.file.stem, folder == "curation"
        if curated and self.states.get((document, None)) == "CURATION_IN_PROGRESS":
            load.report.note(
                "check", "A document's curation is used as gold, but is not finished.", document
            )
        export.format = replace(export.format, name=NAME)
        for record, answer in export.answers():
            record.doc, record.id = (
                (None, document) if export.format.document_files else (document, None)
            )
            answer.worker, answer.gold = user, curated
            answer.status = None if curated else status_of(self.states.get((document, user)))


def projects(load: Load) -> Iterator[Project]:
    """The projects among the files. Their logs, sources and Java files are marked as used."""
    for file in load.files:
        if file.stem.startswith("exportedproject") and file.suffix == ".json":
            with located(file.name):
                states = {k: v for _, found in file.each(_states) for k, v in found.items()}
            project = Project(file.parts[:-1], states)
            members = [each for each in load.files if project.inside(each)]
            if not any(map(project.holds_work, members)):
                raise InputError(
                    f"{file.name}: the project's annotations are only in Java's own format. Export "
                    "it again with the secondary format WebAnno TSV 3.3 or UIMA CAS XMI."
                )
            load.used.update(each for each in members if not project.holds_work(each))
            yield project


def _states(project: Json) -> dict[tuple[str | None, str | None], object]:
    entries = objects(project, "source_documents") + objects(project, "annotation_documents")
    return {(name(each.get("name")), name(each.get("user"))): each.get("state") for each in entries}
