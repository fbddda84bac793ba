"""What a job asks for: labels, attributes, links, instructions, examples and the entry quiz."""

import tomllib
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Required

import regex
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.core.records import Attributes, Judgment, Link, Span
from crowdlab.core.text import tokenize
from crowdlab.io.files.decoding import decode
from crowdlab.storage.files import PathLike, check_version

VERSION = 1
MEDICATION = Path(__file__).with_name("medication.toml")
"""The paper's schema, and a pattern for others."""

_adapter: Any = cache(TypeAdapter)
_LinkTable = TypedDict("_LinkTable", {"label": str, "from": list, "to": list}, closed=True)


class _SchemaTable(TypedDict, total=False, closed=True):
    version: int
    title: str
    instructions: str
    labels: Required[dict[str, str]]
    attributes: list
    text_labels: list
    links: list
    examples: list
    quiz: list


class _TextLabelTable(TypedDict, total=False, closed=True):
    name: Required[str]
    description: str
    choices: list[str]


class _AttributeTable(TypedDict, total=False, closed=True):
    name: Required[str]
    description: str
    choices: list[str]
    of: list


class _ExampleTable(TypedDict, total=False, closed=True):
    text: Required[str]
    spans: dict[str, str] | list[tuple[str, str]]
    links: list
    note: str


class _QuestionTable(TypedDict, closed=True):
    question: str
    choices: list
    answer: str


class Attribute(NamedTuple):
    """A question about each span that has one of `labels`, or about the whole text."""

    name: str
    description: str
    choices: tuple[str | bool, ...]  # a flag's one choice is True
    labels: tuple[str, ...]

    def within(self, other: "Attribute | None") -> bool:
        """Whether `other` allows every answer that this does."""
        return bool(
            other and {*self.choices} <= {*other.choices} and {*self.labels} <= {*other.labels}
        )


class LinkKind(NamedTuple):
    label: str
    heads: tuple[str, ...]
    tails: tuple[str, ...]


class Example(NamedTuple):
    text: str
    answer: Judgment
    note: str = ""


class QuizQuestion(NamedTuple):
    text: str
    choices: tuple[str, ...]
    answer: str


class Schema:
    """Built from the table that a schema file holds, which is also what a job stores."""

    def __init__(self, table: dict[str, Any]) -> None:
        check_version(table.get("version", VERSION), VERSION, "the schema")
        _validated(_SchemaTable, table, "the schema")
        self.table = table
        self.title: str = table.get("title", "Annotation job")
        self.instructions: str = table.get("instructions", "")
        self.labels: dict[str, str] = table["labels"]
        if not self.labels or not all(self.labels):
            raise InputError('under [labels], write one or more lines of NAME = "description".')
        self.attributes: list[Attribute] = self._each("attributes", _AttributeTable, self._asked)
        self.text_labels: list[Attribute] = self._each("text_labels", _TextLabelTable, self._asked)
        for asked in (self.attributes, self.text_labels):
            if len({each.name for each in asked}) < len(asked):
                raise InputError("two attributes or text labels have one name. Rename one.")
        self.links: list[LinkKind] = self._each("links", _LinkTable, self._link_kind)
        self.examples: list[Example] = self._each("examples", _ExampleTable, self._example)
        self.quiz: list[QuizQuestion] = self._each("quiz", _QuestionTable, _question)

    @classmethod
    def load(cls, source: PathLike) -> "Schema":
        """A TOML file, or "medication"."""
        path = MEDICATION if source == "medication" else Path(source).expanduser()
        with located(source):
            try:
                return cls(tomllib.loads(decode(path.read_bytes())[0]))
            except tomllib.TOMLDecodeError as error:
                raise InputError(
                    f"this is not TOML ({error}). `crowdlab collect schema` prints a "
                    "file to start from."
                ) from None

    @classmethod
    def infer(cls, corpus: Corpus, labels: Iterable[str] = ()) -> "Schema":
        """A bare schema with `labels`, or else the corpus's, and the corpus's kinds of link."""
        answers = [each for unit in corpus for each in (*unit.judgments, unit.gold) if each]
        used = {span.label for answer in answers for span in answer.spans}.union(corpus.labels)
        names = list(labels) or sorted(used)
        if not names:
            raise InputError(f"{corpus.name} has no labels. Give a schema, or a list of labels.")
        ends: dict[str, tuple[set[str], set[str]]] = {}
        for label, head, tail in (link for answer in answers for link in answer.linked()):
            if head.label in names and tail.label in names:
                heads, tails = ends.setdefault(label, (set(), set()))
                heads.add(head.label)
                tails.add(tail.label)
        links = [{"label": k, "from": sorted(a), "to": sorted(b)} for k, (a, b) in ends.items()]
        instructions = "Read each text, and mark every mention of the labels below."
        return cls(
            {"instructions": instructions, "labels": dict.fromkeys(names, ""), "links": links}
        )

    def link_labels(self, head: Span, tail: Span) -> list[str]:
        """The labels that a link from `head` to `tail` may have."""
        allowed = (k for k in self.links if head.label in k.heads and tail.label in k.tails)
        return list(dict.fromkeys(kind.label for kind in allowed if head != tail))

    def linkable(self, spans: tuple[Span, ...]) -> bool:
        return any(self.link_labels(head, tail) for head in spans for tail in spans)

    def allowed(self, given: Attributes | None, label: str | None = None) -> Attributes | None:
        """Those of `given` that an annotator can give to a span's label, or else to the text."""
        asked = [a for a in self.attributes if label in a.labels] if label else self.text_labels
        choices = ((each.name, choice) for each in asked for choice in each.choices)
        return {
            name: choice for name, choice in choices if (given or {}).get(name) == choice
        } or None

    def check(self, answer: Judgment) -> None:
        """Raise InputError unless an annotator could give this answer."""
        self.check_labels(span.label for span in answer.spans)
        for label, head, tail in answer.linked():
            if label not in self.link_labels(head, tail):
                raise InputError(
                    f"the schema allows no {label!r} link from {head.label} to {tail.label}. Add "
                    "one under [[links]], or remove the link."
                )

    def check_labels(self, labels: Iterable[object]) -> None:
        for label in labels:
            if not isinstance(label, str) or label not in self.labels:
                raise InputError(
                    f"the label {label!r} is not in the schema, which has "
                    f"{', '.join(self.labels)}. Add it under [labels], or change it."
                )

    def _each(self, key: str, kind: Any, parse: Any) -> list[Any]:
        parsed = []
        for number, entry in enumerate(self.table.get(key, []), 1):
            with located(f"[[{key}]] number {number}"):
                parsed.append(parse(_validated(kind, entry, "it")))
        return parsed

    def _asked(self, entry: Any) -> Attribute:
        labels, choices = entry.get("of", self.labels), entry.get("choices", [True])
        self.check_labels(labels)
        if "choices" in entry and not 2 <= len(set(choices)) == len(choices):
            raise InputError("give two or more different `choices`, or none for a flag.")
        return Attribute(entry["name"], entry.get("description", ""), (*choices,), (*labels,))

    def _link_kind(self, entry: Any) -> LinkKind:
        self.check_labels([*entry["from"], *entry["to"]])
        return LinkKind(entry["label"], tuple(entry["from"]), tuple(entry["to"]))

    def _example(self, entry: Any) -> Example:
        given, spans, marked = entry.get("spans", {}), list[Span](), list[str]()
        is_list = isinstance(given, list)  # in the text's order, so that words may recur
        pairs = given if is_list else given.items()
        self.check_labels(label for _, label in pairs)
        for words, label in pairs:
            after = spans[-1].start + (words == marked[-1]) if is_list and spans else 0
            spans.append(_find(entry["text"], words, label, after))
            marked.append(words)
        links = []
        for pair in entry.get("links", []):
            named = isinstance(pair, list) and all(words in marked for words in pair)
            ends = [marked.index(words) for words in pair] if named else []
            labels = self.link_labels(*(spans[end] for end in ends)) if len(ends) == 2 else []
            if not labels:
                raise InputError(
                    f"{pair!r} is no link. Give the words of two of the example's spans, in an "
                    "order that [[links]] allows."
                )
            links.append(Link(labels[0], ends[0], ends[1]))
        return Example(entry["text"], Judgment("", (*spans,), (*links,)), entry.get("note", ""))


def _question(entry: Any) -> QuizQuestion:
    choices = tuple(map(str, entry["choices"]))
    if len(set(choices)) < 2 or entry["answer"] not in choices:
        raise InputError("give two or more `choices`, and an `answer` that repeats one of them.")
    return QuizQuestion(entry["question"], choices, entry["answer"])


def _find(text: str, words: str, label: str, after: int) -> Span:
    """The first place where `words` stand as whole tokens; "…" separates fragments."""
    tokens, ranges = tokenize(text), []
    for piece in regex.split(r"\s*(?:…|\.\.\.)\s*", words):
        places = (m.span() for m in regex.finditer(regex.escape(piece), text, pos=after))
        found = next((p for p in places if p[0] in tokens[:, 0] and p[1] in tokens[:, 1]), None)
        if not piece or found is None:
            raise InputError(f"{words!r} is not in the example's text. Copy whole words from it.")
        ranges.append(found)
        after = found[1]
    return Span(ranges[0][0], after, label, tuple(ranges) if ranges[1:] else ())


def check_fields(settings: Any) -> None:
    """Hold each field of a dataclass to the type and range that it is annotated with."""
    for each in fields(settings):
        value = _validated(each.type, getattr(settings, each.name), each.name)
        object.__setattr__(settings, each.name, value)


def _validated(kind: Any, value: Any, name: str) -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as errors:
        error = errors.errors()[0]
    key = f"`{'.'.join(map(str, error['loc']))}`" if error["loc"] else name
    if error["type"] == "missing":
        raise InputError(f"{key} is missing. Add it.")
    if error["type"] == "extra_forbidden":
        raise InputError(f"there is no key {key}. Choose from: {', '.join(kind.__annotations__)}.")
    cure = error["msg"].replace("Input", "It").replace("a valid dictionary", "a table")
    raise InputError(f"{key} is {error['input']!r:.40}. {cure}.")
