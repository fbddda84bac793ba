"""Label Studio tasks with predictions, and the project configuration that they fit."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from crowdlab.core.records import Attributes, Judgment, Unit
from crowdlab.io.formats.output import Output, each_value
from crowdlab.io.lines import as_json, dump
from crowdlab.io.values import Json

CONTROL, TARGET = "label", "text"
"""The names of the Labels and Text tags in Label Studio's own template."""
UNIT_ID = "unit_id"
"""The data field that carries a unit's id, since Label Studio renumbers tasks."""


@dataclass(frozen=True)
class TextTag:
    """A project's Text tag, with the data field that it shows and the control of each label."""

    ANY: ClassVar[str] = ""  # among the controls, stands for every label that is not listed

    name: str
    field: str
    controls: dict[str, str]
    settings: Mapping[str, Json] | None = None  # of each control, if the project is at hand

    def control(self, label: str) -> str:
        first = next(iter(self.controls.values()), CONTROL)
        return self.controls.get(label, self.controls.get(self.ANY, first))


def write(output: Output, path: Path) -> None:
    """With the names of the project that the units came from, if they came from one."""
    tags = list(output.report.text_tags.values()) if output.report else []
    tags = tags or [TextTag(TARGET, TARGET, {})]
    tasks = (_task(output, unit, answers, tags) for unit, answers in output.units)
    path.write_bytes(b"[\n" + b",\n".join(dump(task).rstrip() for task in tasks) + b"\n]\n")


def _task(output: Output, unit: Unit, answers: Iterable[Judgment], tags: list[TextTag]) -> Json:
    tag = next((each for each in tags if unit.id.endswith(f":{each.name}")), tags[0])
    return {
        "data": {**(unit.meta or {}), tag.field: unit.text, UNIT_ID: unit.id},
        "predictions": [
            {"model_version": answer.worker} | scored(results(output, unit.text, answer, tag))
            for answer in answers
        ],
    }


def results(
    output: Output, text: str, answer: Judgment, tag: TextTag, id_prefix: str = "s"
) -> list[Json]:
    spans, links = output.contiguous(answer)
    regions: list[Json] = [
        {
            "id": f"{id_prefix}{number}",
            "from_name": tag.control(span.label),
            "to_name": tag.name,
            "type": "labels",
            "value": {
                "start": span.start,
                "end": span.end,
                "text": span.covered(text),
                "labels": [span.label],
            },
            **({} if span.confidence is None else {"score": float(span.confidence)}),
            **({"meta": {"text": [as_json(span.meta)]}} if span.meta else {}),
        }
        for number, span in enumerate(spans)
    ]
    details = [
        region | {"from_name": name, "type": kind, "value": _place(region) | {kind: value}}
        for region, span in zip(regions, spans, strict=True)
        for name, kind, value in _details(output, span.attributes, tag)
    ] + [
        {"from_name": name, "to_name": tag.name, "type": kind, "value": {kind: value}}
        for name, kind, value in _details(output, answer.attributes, tag)
    ]
    return (
        regions
        + details
        + [
            {
                "type": "relation",
                "from_id": f"{id_prefix}{link.head}",
                "to_id": f"{id_prefix}{link.tail}",
                "direction": "right",
                "labels": [link.label],
            }
            for link in links
        ]
    )


def _place(region: Json) -> Json:
    return {key: region["value"][key] for key in ("start", "end", "text")}


def _details(
    output: Output, attributes: Attributes | None, tag: TextTag
) -> Iterator[tuple[str, str, Any]]:
    """The name, the type of control and the value of each attribute."""
    for name, value in (attributes or {}).items():
        is_number = type(value) in (int, float)
        words = [v if isinstance(v, str) else as_json(v) for _, v in each_value({name: value})]
        control: Json = {"type": "Number" if is_number else "Choices", "labels": words}
        if tag.settings is None:
            output.advice.add(f"To see {name}, the project needs a {control['type']} tag so named.")
        else:
            control = tag.settings.get(name, {"type": ""})
        if control["type"] == "Choices" and set(words) <= set(control["labels"]):
            yield name, "choices", words
        elif control["type"] in ("Number", "Rating") and is_number:
            yield name, control["type"].lower(), value
        else:
            output.losses["attributes left out, as no control of the project takes them"] += 1


def scored(result: list[Json]) -> Json:
    """A prediction's result, with the mean of its spans' scores."""
    scores = [item["score"] for item in result if "score" in item and item["type"] == "labels"]
    return {"result": result} | ({"score": fmean(scores)} if scores else {})


def labelling_config(labels: Iterable[str], link_labels: Iterable[str] = ()) -> str:
    """The project configuration that written tasks fit."""
    from xml.sax.saxutils import quoteattr  # it imports all of urllib

    def tags(tag: str, names: Iterable[str]) -> str:
        return "".join(f"\n    <{tag} value={quoteattr(each)}/>" for each in names)

    relations = tags("Relation", link_labels)
    parts = [
        f'<Labels name="{CONTROL}" toName="{TARGET}">{tags("Label", labels)}\n  </Labels>',
        *([f"<Relations>{relations}\n  </Relations>"] if relations else []),
        f'<Text name="{TARGET}" value="${TARGET}"/>',
    ]
    return "<View>\n" + "".join(f"  {part}\n" for part in parts) + "</View>\n"
