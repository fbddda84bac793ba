"""A project in words: what its labels are made from, and how good they are."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from crowdlab.core.errors import counted
from crowdlab.workspace.publish.names import Names

if TYPE_CHECKING:
    from crowdlab.workspace.snapshot import Snapshot


def describe(project: "Snapshot", names: bool = True) -> str:
    """What the results were made from. Without `names`, workers and files are only counted."""
    files = [Path(each).name for each in project.sources]
    listed = names and len(files) < 4
    parts = [f"Data: {', '.join(files) if listed else counted(len(files), 'sources')}"]
    if project.options:
        parts.append(f"reading options: {', '.join(project.options).replace('_', '-')}")
    settings = ", ".join(f"{name}={value}" for name, value in project.settings.items())
    parts.append(f"method: {project.method}" + (f" ({settings})" if settings else ""))
    if project.threshold is not None:
        parts.append(f"threshold: {project.threshold:g}")
    if project.project.margin is not None:
        parts.append(f"margin: {project.project.margin:g}")
    if project.outcome.gold:
        parts.append(f"gold used for {counted(len(project.outcome.gold), 'texts')}")
    excluded = ", ".join(project.excluded) if names else len(project.excluded)
    parts.append(f"excluded workers: {excluded or 'none'}")
    parts.append(f"review decisions: {len(project.outcome.decisions):,}")
    title = project.name if names else public_name(project)
    return " ".join([f"Project {title}. {'; '.join(parts)}.", *_set_aside(project, names)])


def _set_aside(project: "Snapshot", names: bool) -> list[str]:
    """A sentence for each kind of stored choice that does not apply to this data."""
    sentences = []
    if idle := sorted(set(project.project.excluded).difference(project.excluded)):
        who = ", ".join(idle) if names else counted(len(idle), "workers")
        sentences.append(f"The exclusion of {who} was made for other data, and is set aside.")
    if stale := project.outcome.stale:
        sentences.append(f"Decisions on missing or changed texts are set aside: {stale:,}.")
    return sentences


def describe_quality(project: "Snapshot") -> str:
    """The estimate in words, or why there is none and how to get one."""
    if found := project.estimate:
        return str(found)
    outcome = project.outcome
    if all(unit.id in outcome.right for unit in project.corpus if unit.judgments):
        return "Every text has been checked, so there is nothing to estimate."
    checked = counted(len({*outcome.sample, *outcome.gold}), "checked texts")
    so_far = f": {checked} are too few, or unlike the others" * bool(outcome.gold or outcome.sample)
    return (
        f"The quality of these labels is unknown{so_far}. To measure it, check a random "
        "sample in the notebook 01b-sample. Decisions on disputes cannot measure it."
    )


def public_name(project: "Snapshot") -> str:
    """For the files that are passed on. A project is often named after an annotator's file."""
    files = project.loaded.report.paths if project.loaded.report else []
    is_one_of_several = len(files) > 1 and project.name in (path.stem for path in files)
    if is_one_of_several or Names(project.loaded).occur_in(project.name):
        return f"project-{hashlib.sha256(project.name.encode()).hexdigest()[:4]}"
    return project.name
