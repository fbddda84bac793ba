"""The overrides for what the readers would otherwise work out or assume."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from crowdlab.core.errors import InputError
from crowdlab.core.groups import parse_costs, parse_groups
from crowdlab.io.counting import COUNTINGS
from crowdlab.io.files.columns import ROLES

STATUSES = ("draft", "skipped", "rejected", "unfinished")
CHOICES: dict[str, Collection[str]] = {
    "offsets": COUNTINGS,
    "workers_from": ("ids", "file", "folder"),
    "match_by": ("id", "text"),
    "keep": (*STATUSES, "idle", "gold", "whitespace", "unlabelled", "spellings"),
    "empty": ("nothing", "unread"),
    "missing": ("unread", "nothing"),
    "columns": ROLES,
    "mentions": ("listed", "all"),
    "tags": ("bio", "io", "plain"),
}


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `crowdlab.read`; docs/your-export.md explains each. None means detect."""

    format: str | None = None
    gold: Any = None
    gold_worker: str | None = None
    offsets: str | None = None
    workers_from: str | None = None
    match_by: str | None = None
    keep: Collection[str] = ()
    drop_workers: Collection[str] = ()
    empty: str = "nothing"
    missing: str = "unread"
    columns: Mapping[str, str] = field(default_factory=dict)
    layers: Collection[str] = ()
    label_names: Mapping[str, str] = field(default_factory=dict)
    worker_names: Mapping[str, str] = field(default_factory=dict)
    tags: str | None = None
    texts: Any = None
    encoding: str | None = None
    skip_invalid: bool = False
    mentions: str = "listed"
    context: str | None = None
    groups: Any = None
    costs: Any = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "ReadOptions":
        """Checked options. None stands for the default, and one name for a list of one."""
        known = {each.name: each for each in fields(cls)}
        options = {name: value for name, value in given.items() if value is not None}
        for name, value in options.items():
            if name not in known:
                raise InputError(f"There is no option {name!r}. Choose from: {', '.join(known)}.")
            if known[name].default == ():
                options[name] = (value,) if isinstance(value, str) else tuple(map(str, value))
            elif known[name].default_factory is dict:
                options[name] = {str(old): str(new) for old, new in dict(value).items()}
            if name in CHOICES:
                _check_choice(name, options[name])
        for name, parse in (("groups", parse_groups), ("costs", parse_costs)):
            if name in options:
                options[name] = parse(options[name]) or None
        if "gold_worker" in options:
            options["gold_worker"] = str(options["gold_worker"])
        return cls(**options)


def _check_choice(name: str, value: Any) -> None:
    for each in value if isinstance(value, tuple | dict) else [value]:
        if each not in CHOICES[name]:
            flag = name.replace("_", "-")
            raise InputError(
                f"--{flag} cannot be {each!r}. Choose from: {', '.join(CHOICES[name])}."
            )
