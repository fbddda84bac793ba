"""SageMaker Ground Truth consolidation payloads, which hold the texts and each worker's answer."""

from crowdlab.core.errors import InputError
from crowdlab.io.files.file import File
from crowdlab.io.formats.mturk import find_entities
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Format, Record, each_record, text_of
from crowdlab.io.values import Json, inner, name, objects


def detect(file: File) -> bool:
    return "datasetObjectId" in file.columns.names and "dataObject" in file.columns.names


def read(file: File, load: Load) -> list[Record]:
    return each_record(file, lambda row: _record(row, load))


def _record(row: Json, load: Load) -> Record:
    text = load.resolve(
        text_of(inner(row, "dataObject"), "content", "source", "s3Uri", "source-ref")
    )
    answers = [_answer(each, load) for each in objects(row, "annotations")]
    return Record(text, name(row.get("datasetObjectId")), answers)


def _answer(annotation: Json, load: Load) -> Answer:
    data = inner(annotation, "annotationData")
    widgets = find_entities(data.get("content") or load.resolve(text_of(data, "s3Uri")))
    worker = name(annotation.get("workerId"))
    if not widgets:
        raise InputError(
            f"the answer of {worker!r} holds no `entities`. crowdlab reads named-entity jobs; "
            "put other answers in a table of spans."
        )
    return Answer(worker, [mark for marks in widgets.values() for mark in marks])


FORMAT = Format("sagemaker", detect, read)
