"""The overrides for what the readers would otherwise work out or assume.

Each is declared once, here. The command line's flags and the notebook's form are made from these.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, get_origin

from crowdlab.core.errors import InputError
from crowdlab.core.groups import parse_costs, parse_groups
from crowdlab.core.settings import validated
from crowdlab.io.counting import COUNTINGS, TOKEN_COUNTINGS
from crowdlab.io.files.columns import ROLES

STATUSES = ("draft", "skipped", "rejected", "unfinished")
_KEPT = (*STATUSES, "idle", "gold", "whitespace", "unlabelled", "spellings")

Names = tuple[str, ...]
Pairs = dict[str, str]


@dataclass(frozen=True)
class Option:
    """`shape` shows how the value is typed, and ends in … where commas part several."""

    help: str
    shape: str = "NAME"
    choices: Collection[str] = ()
    flag: str | None = None  # where that is not the field's name


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `crowdlab.read`; docs/your-export.md explains each. None means detect."""

    gold: Annotated[Any, Option("A file with the right answers", "PATH")] = None
    gold_worker: Annotated[str | None, Option("A worker whose answers are the right ones")] = None
    groups: Annotated[
        Any, Option("Who the experts and models are: experts=dr-*, models=gpt*", "NAME=PATTERN,…")
    ] = None
    costs: Annotated[Any, Option("What one text costs: experts=1.50, gpt*=0.02", "NAME=COST,…")] = (
        None
    )
    rounds: Annotated[
        Names, Option("The texts of each round, counted from 1: 1-200, 201-400", "FIRST-LAST,…")
    ] = ()
    label_names: Annotated[Pairs, Option("Rename or merge labels: old=new", "OLD=NEW,…")] = field(
        default_factory=dict
    )
    worker_names: Annotated[Pairs, Option("Rename or merge workers: old=new", "OLD=NEW,…")] = field(
        default_factory=dict
    )
    drop_workers: Annotated[Names, Option("Workers to leave out", flag="drop-worker")] = ()
    keep: Annotated[Names, Option("Keep what is usually left out or changed", "KIND,…", _KEPT)] = ()
    empty: Annotated[
        str, Option("What an answer without spans means", "MEANING", ("nothing", "unread"))
    ] = "nothing"
    missing: Annotated[
        str, Option("What it means that a worker has no answer", "MEANING", ("unread", "nothing"))
    ] = "unread"
    format: Annotated[str | None, Option("The tool that made the export")] = None
    columns: Annotated[
        Pairs, Option("What the fields hold: text=sentence, worker=coder", "ROLE=PATH,…", ROLES)
    ] = field(default_factory=dict)
    join: Annotated[Names, Option("The keys by which several files belong together", "KEY,…")] = ()
    workers_from: Annotated[
        str | None, Option("What tells the workers apart", "WHAT", ("ids", "file", "folder"))
    ] = None
    match_by: Annotated[
        str | None, Option("What makes two items the same text", "WHAT", ("id", "text"))
    ] = None
    context: Annotated[
        str | None, Option("The field that says what the annotator was asked", "FIELD")
    ] = None
    layers: Annotated[
        Names, Option("The layers or fields that hold the spans", "NAME[:FEATURE]", flag="layer")
    ] = ()
    attributes: Annotated[
        Names, Option("The fields that are questions, in place of those detected", "NAME,…")
    ] = ()
    offsets: Annotated[
        str | None, Option("What the offsets count", "HOW", (*COUNTINGS, *TOKEN_COUNTINGS))
    ] = None
    tags: Annotated[
        str | None,
        Option("How token tags are written", "SCHEME", ("bio", "io", "plain", "numbered")),
    ] = None
    mentions: Annotated[
        str, Option("Whether a quote marks one mention or all", "WHICH", ("listed", "all"))
    ] = "listed"
    texts: Annotated[Any, Option("The folder of texts, if the export only names them", "PATH")] = (
        None
    )
    encoding: Annotated[str | None, Option("The files' encoding, such as cp1251")] = None
    skip_invalid: Annotated[bool, Option("Count bad records in the report, and go on")] = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "ReadOptions":
        """Checked options. None stands for the default, and one name for a list of one."""
        return cls(**{name: _checked(name, v) for name, v in given.items() if v is not None})


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0] for name, hint in ReadOptions.__annotations__.items()
}
KINDS: dict[str, Any] = {
    name: hint.__origin__ for name, hint in ReadOptions.__annotations__.items()
}
CHOICES = {name: option.choices for name, option in OPTIONS.items() if option.choices}
_PARSERS = {"groups": parse_groups, "costs": parse_costs}


def flag_of(name: str) -> str:
    return f"--{OPTIONS[name].flag or name.replace('_', '-')}"


def from_typed(name: str, typed: Iterable[str]) -> list[str] | Pairs:
    """The value of an option that takes several items, from what a person typed."""
    if not OPTIONS[name].shape.endswith("…"):
        return list(typed)
    items = [item.strip() for each in typed for item in each.split(",") if item.strip()]
    if KINDS[name] != Pairs:
        return items
    if bad := [item for item in items if item.find("=") < 1]:
        raise InputError(f"{flag_of(name)}: {bad[0]!r} has no =. Write {OPTIONS[name].shape}")
    return {old.strip(): new.strip() for old, _, new in (item.partition("=") for item in items)}


def _checked(name: str, value: Any) -> Any:
    if name not in OPTIONS:
        raise InputError(f"There is no option {name!r}. Choose from: {', '.join(OPTIONS)}.")
    if name in _PARSERS:
        return _PARSERS[name](value) or None
    if KINDS[name] is Any:
        return value
    several = get_origin(KINDS[name]) in (tuple, dict)
    value = validated(name, [value] if several and isinstance(value, str) else value, KINDS[name])
    choices = OPTIONS[name].choices
    for each in value if several else [value]:
        if choices and each not in choices:
            raise InputError(
                f"{flag_of(name)} cannot be {each!r}. Choose from: {', '.join(choices)}."
            )
    return value
