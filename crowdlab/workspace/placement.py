"""Which project some data belongs to: the one whose texts it has, or else a new one."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crowdlab import datasets
from crowdlab.core.errors import InputError
from crowdlab.storage.files import PathLike
from crowdlab.workspace import locations, uploads
from crowdlab.workspace.projects import TEAM, Catalog, Project, sketch
from crowdlab.workspace.snapshot import Snapshot

SAME_PROJECT = 0.5  # the least share of texts that two exports of one project have in common


def place(
    now: Snapshot,
    catalog: Catalog,
    source: Any,
    options: Mapping[str, Any] | None,
    name: str | None,
) -> Snapshot:
    """The project that this data continues or starts, unless `name` says which. Stores nothing."""
    is_upload = all(uploads.is_upload(each, now.folder) for each in locations.listed(source))
    sources = [locations.fetched(each, now.folder) for each in locations.listed(source)]
    if not sources:
        raise InputError("There is nothing to load. Give a path or the name of a dataset.")
    if not locations.on_disk(sources, options or {}):
        sources, options = [locations.keep_copy(sources, options or {}, now.folder)], {}
    stored = [locations.to_stored(each, now.folder) for each in sources]
    is_dataset = len(stored) == 1 and stored[0] in datasets.NAMES
    if name is not None and name not in catalog.projects and [name] != stored:
        catalog.check_new_name(name)
    order = sorted(catalog.projects, key=lambda each: each != catalog.current)
    projects = [now.of(each, catalog.projects[each]) for each in order if name in (None, each)]

    for old in (each for each in projects if each.project.sources == stored):
        new = with_data(old, sources, old.options if options is None else options)
        # Other options may give other texts. With the same ones, the file has been overwritten.
        reread = new.project.options != old.project.options or not old.project.texts
        if name or is_dataset or reread or old.project.overlap(new.hashes) >= SAME_PROJECT:
            return new

    own_name = name or (stored[0] if is_dataset else catalog.free_name(stored[0]))
    new = now.of(own_name, Project(id=catalog.free_id(own_name), method=now.method))
    for old in projects:
        if old.name != own_name and (is_dataset or old.name in datasets.NAMES):
            continue
        kept = old.options | dict(options or {})
        # The export may need the project's options to be read at all, or be of another format.
        for trial in (uploads.layout_options(kept), options or {}):
            with suppress(InputError):
                new = with_data(new, sources, trial)
                break
        if old.name == own_name or (new.project.texts and _continues(old, new)):
            sources = uploads.joined(old, sources, kept) if is_upload else sources
            return _continued(old, sources, kept)
    return with_data(new, sources, options or {})


def relocated(project: Snapshot, old: PathLike, new: PathLike) -> Snapshot:
    """The project with one input in another place. It is read once no other is missing."""
    folder = project.folder
    if (
        gone := locations.from_stored(locations.to_stored(old, folder), folder)
    ) not in project.inputs:
        raise InputError(f"{old} is no input of {project.name}. Choose one of its `inputs`.")
    if not Path(new).expanduser().exists():
        raise InputError(f"There is nothing at {new}. Check the path.")

    def moved(path: Any, folder: Path) -> str:
        return str(new if path == gone else path)

    sources = [moved(each, folder) for each in project.sources]
    options = locations.map_paths(project.options, moved, folder)
    draft = project.changed(**locations.stored(sources, options, folder))
    if project.project.texts and not draft.missing and not _continues(project, draft):
        raise InputError(f"{new} has other texts than {project.name}. Load it as a new project.")
    return draft


def with_data(old: Snapshot, sources: list[Any], options: Mapping[str, Any]) -> Snapshot:
    """The project with this data, which is read here."""
    team = {name: value for name, value in old.options.items() if name in TEAM}
    new = old.changed(**locations.stored(sources, team | dict(options), old.folder))
    return new.changed(texts=sketch(new.hashes))


def _continued(old: Snapshot, sources: list[Any], options: Mapping[str, Any]) -> Snapshot:
    try:
        return with_data(old, sources, options)
    except InputError as error:
        if not old.options:
            raise
        raise InputError(
            f"{error} This data continues {old.name}, and was read with its options "
            f"({', '.join(old.options)}). Change them there first, or start a new project."
        ) from None


def _continues(old: Snapshot, new: Snapshot) -> bool:
    project = old.project
    if not project.texts:  # the record of them was lost, or is of the first format
        hashes = {edit.anchor.text_sha256 for each in old.decisions.values() for edit in each.edits}
        with suppress(InputError, OSError):
            hashes |= old.hashes
        if not hashes:
            return bool(project.excluded) and set(project.excluded) <= set(new.loaded.workers)
        project = project.changed(texts=sketch(hashes))
    return project.overlap(new.hashes) >= SAME_PROJECT
