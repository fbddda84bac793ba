"""SageMaker Ground Truth consolidation payloads, which hold the texts and each worker's answer."""

from collections.abc import Iterator

from crowdlab.core.errors import InputError
from crowdlab.io.formats.mturk import find_entities
from crowdlab.io.intake.file import File
from crowdlab.io.job import Job
from crowdlab.io.raw import Answer, Format, Record, text_of
from crowdlab.io.values import Json, inner, name, objects


def detect(file: File) -> bool:
    return "datasetObjectId" in file.columns.names and "dataObject" in file.columns.names


def read(file: File, job: Job) -> Iterator[Record]:
    for place, record in file.each(lambda row: _record(row, job)):
        record.place = place
        yield record


def _record(row: Json, job: Job) -> Record:
    text = job.resolve(
        text_of(inner(row, "dataObject"), "content", "source", "s3Uri", "source-ref")
    )
    answers = [_answer(each, job) for each in objects(row, "annotations")]
    return Record(text, name(row.get("datasetObjectId")), answers)


def _answer(annotation: Json, job: Job) -> Answer:
    data = inner(annotation, "annotationData")
    widgets = find_entities(data.get("content") or job.resolve(text_of(data, "s3Uri")))
    worker = name(annotation.get("workerId"))
    if not widgets:
        raise InputError(
            f"the answer of {worker!r} holds no `entities`. crowdlab reads named-entity jobs; "
            "put other answers in a table of spans."
        )
    return Answer(worker, [mark for marks in widgets.values() for mark in marks])


FORMAT = Format("sagemaker", detect, read)
