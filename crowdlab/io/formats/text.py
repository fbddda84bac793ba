"""Plain text files, each one unit: the input for tagging."""

from crowdlab.io.intake.file import File
from crowdlab.io.job import Job
from crowdlab.io.raw import Format, Record


def detect(file: File) -> bool:
    return file.suffix in (".txt", ".text") and bool(file.text)


def read(file: File, job: Job) -> list[Record]:
    return [Record(file.text, file.stem)]


FORMAT = Format("text", detect, read)
