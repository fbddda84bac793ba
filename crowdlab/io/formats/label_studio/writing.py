"""Label Studio tasks with predictions, and the project configuration that they fit."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from xml.sax.saxutils import quoteattr

from crowdlab.core.records import Judgment, Unit
from crowdlab.io.formats.output import Output
from crowdlab.io.lines import as_json, dump
from crowdlab.io.values import Json

CONTROL, TARGET = "label", "text"
"""The names of the Labels and Text tags in written tasks, as in Label Studio's own template."""
UNIT_ID = "unit_id"
"""The data field that carries a unit's id, since Label Studio renumbers tasks."""


def write(output: Output, path: Path) -> None:
    tasks = (
        {
            "data": {TARGET: unit.text, UNIT_ID: unit.id},
            "predictions": [_prediction(output, unit, answer) for answer in answers],
        }
        for unit, answers in output.units
    )
    path.write_bytes(b"[\n" + b",\n".join(dump(task).rstrip() for task in tasks) + b"\n]\n")


def _prediction(output: Output, unit: Unit, answer: Judgment) -> Json:
    spans, links = output.contiguous(answer)
    result: list[Json] = [
        {
            "id": f"s{number}",
            "from_name": CONTROL,
            "to_name": TARGET,
            "type": "labels",
            "value": {
                "start": span.start,
                "end": span.end,
                "text": span.covered(unit.text),
                "labels": [span.label],
            },
            **({} if span.confidence is None else {"score": span.confidence}),
            **({"meta": {"text": [as_json(span.meta)]}} if span.meta else {}),
        }
        for number, span in enumerate(spans)
    ]
    result += [
        {
            "type": "relation",
            "from_id": f"s{link.head}",
            "to_id": f"s{link.tail}",
            "direction": "right",
            "labels": [link.label],
        }
        for link in links
    ]
    scores = [span.confidence for span in spans if span.confidence is not None]
    prediction = {"model_version": answer.worker, "result": result}
    return prediction | {"score": fmean(scores)} if scores else prediction


def labelling_config(labels: Iterable[str], link_labels: Iterable[str] = ()) -> str:
    """The project configuration that written tasks fit."""

    def tags(tag: str, names: Iterable[str]) -> str:
        return "".join(f"\n    <{tag} value={quoteattr(each)}/>" for each in names)

    relations = tags("Relation", link_labels)
    parts = [
        f'<Labels name="{CONTROL}" toName="{TARGET}">{tags("Label", labels)}\n  </Labels>',
        *([f"<Relations>{relations}\n  </Relations>"] if relations else []),
        f'<Text name="{TARGET}" value="${TARGET}"/>',
    ]
    return "<View>\n" + "".join(f"  {part}\n" for part in parts) + "</View>\n"
