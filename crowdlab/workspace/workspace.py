"""A folder of projects. It holds no state of its own: every answer starts from the disk."""

import os
import shutil
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import pandas as pd

from crowdlab.aggregate.audit import Estimate
from crowdlab.aggregate.base import Progress
from crowdlab.core.consensus import Consensus
from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.metrics import changes
from crowdlab.review.decision_file import DecisionFile
from crowdlab.storage.files import PathLike
from crowdlab.workspace import findings, locations
from crowdlab.workspace.placement import place, relocated, with_data
from crowdlab.workspace.projects import (
    Catalog,
    decisions_file,
    editing_catalog,
    named,
    read_catalog,
    sketch,
    write_catalog,
)
from crowdlab.workspace.snapshot import Snapshot

DEFAULT_FOLDER = "crowdlab-work"


class Workspace:
    """Each property and method is about the current project, as it is on disk at that moment.

    It also has the members of a `Snapshot`, such as `corpus`, `consensus`, `review` and `export`.
    Take a `snapshot` for several results that must belong together. A new folder starts on the
    sample. A change that fails, such as a file that cannot be read, leaves everything as it was.
    """

    def __init__(self, folder: PathLike = DEFAULT_FOLDER) -> None:
        self.folder = Path(os.path.abspath(Path(folder).expanduser()))  # noqa: PTH100
        # JupyterLab runs widgets' callbacks on a second thread, while cells may still be running.
        self.lock = threading.RLock()
        self.watchers: dict[object, Callable[[int], object]] = {}
        self._seen: object = None
        self._quiet = 0
        self._latest: Snapshot | None = None
        read_catalog(self.folder)

    def __repr__(self) -> str:
        now = self.snapshot()
        return f"<Workspace {self.folder.name}: {', '.join(now.project.sources)}; {now.method}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Jupyter and `copy` probe for such names
            raise AttributeError(name)
        return getattr(self.snapshot(), name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(Snapshot)})

    def snapshot(self, project: str | None = None) -> Snapshot:
        """The current project, or the one named, as it is on disk now."""
        with self.lock:
            catalog = self.catalog
            name = project or catalog.current
            self._latest = Snapshot(self.folder, name, named(catalog.projects, name), self._latest)
            return self._latest

    @property
    def project(self) -> str:
        """The current project's name."""
        return self.catalog.current

    def projects(self) -> pd.DataFrame:
        """A row for each project, with what was chosen for it."""
        catalog = self.catalog
        rows = [
            {"current": name == catalog.current, **project.model_dump(exclude={"texts"})}
            for name, project in catalog.projects.items()
        ]
        return pd.DataFrame(rows, pd.Index(catalog.projects, name="project"))

    @property
    def catalog(self) -> Catalog:
        return read_catalog(self.folder)

    def decisions(self) -> pd.DataFrame:
        """A row for each review decision in force, oldest first."""
        return self.snapshot().outcome.to_frame()

    def estimate(self) -> Estimate | None:
        """The quality of the final labels, or None until a random sample has been checked."""
        return self.snapshot().estimate

    def findings(self) -> pd.DataFrame:
        """How good the labels are, who needs attention and what to do next, a sentence a row."""
        return findings.find(self.snapshot())

    def choose(
        self,
        source: Any = None,
        method: str | None = None,
        options: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        project: str | None = None,
    ) -> Self:
        """Choose data (whatever `crowdlab.read` takes, or a list), a method, or both.

        Data continues the project whose texts it has, and otherwise starts one. `project` names
        the one to use or start instead. None keeps the project's earlier choice, but another
        project never inherits reading options, nor another method settings.
        """
        with self.lock:
            catalog = self.catalog
            if source is not None:
                draft = place(self.snapshot(), catalog, source, options, project)
            else:
                draft = self.snapshot(project)
                if options is not None:
                    draft = with_data(draft, draft.sources, options)
            draft = draft.using(method, settings)
            # New data must load even if the old method cannot fit it.
            if method is not None or settings is not None:
                draft.fit(progress=progress)
            return self._store(draft, catalog, make_current=source is not None or bool(project))

    def switch(self, project: str) -> Self:
        """Make this the project that every notebook and command works on."""
        return self.choose(project=project)

    def rename(self, project: str, name: str) -> Self:
        return self._edit(lambda catalog: catalog.rename(project, name))

    def remove(self, project: str) -> Self:
        """Take a project off the list. No file is deleted, so `restore` brings it back whole."""
        return self._edit(lambda catalog: catalog.remove(project))

    def restore(self, project: str) -> Self:
        """Bring back a removed project, and make it the current one."""
        return self._edit(lambda catalog: catalog.restore(project))

    def relocate(self, old: PathLike, new: PathLike) -> Self:
        """Follow one of the `inputs` to its new place, with all the project's choices."""
        with self.lock:
            catalog = self.catalog
            return self._store(relocated(self.snapshot(), old, new), catalog)

    def set_threshold(self, threshold: float | None) -> Self:
        """Keep the spans with at least this confidence. None leaves the choice to the method."""
        return self._set(threshold=threshold)

    def use_gold(self, use: bool = True) -> Self:
        """Take the gold as checked answers: keep them, learn from them, and measure by them."""
        if use and not self.corpus.gold:
            raise InputError(f"{self.project} has no gold to use. Add it with the option `gold`.")
        return self._set(use_gold=use)

    def set_team(self, groups: Any = None, costs: Any = None, margin: Any = None) -> Self:
        """Say who the experts are, what a text costs, and how much worse a cheaper annotator may
        be, as in `Assessment`. None keeps the project's choice, and "" removes it."""
        with self.lock:
            catalog, draft = self.catalog, self.snapshot()
            given = {"groups": groups, "costs": costs}
            if team := {name: value or None for name, value in given.items() if value is not None}:
                draft = with_data(draft, draft.sources, draft.options | team)
            if margin is not None:
                draft = draft.changed(margin=None if margin == "" else _share(margin))
            return self._store(draft, catalog)

    def exclude(self, workers: Collection[str], progress: Progress | None = None) -> pd.DataFrame:
        """Leave out exactly these workers, and refit. Gives the spans that changed."""
        with self.lock:
            catalog, before = self.catalog, self.snapshot()
            rest = before.loaded.without_workers(workers)
            if not any(unit.judgments for unit in rest):
                raise InputError("That would leave no judgments. Keep at least one active worker.")
            old = Consensus(rest, [()] * len(rest))
            with suppress(InputError):  # this may be the way out of a project that cannot be fitted
                old = before.consensus
            names = sorted(set(before.loaded.workers).difference(rest.workers))
            after = before.changed(excluded=names, texts=sketch(before.hashes))
            after.fit(progress=progress)
            self._store(after, catalog)
            return changes(old, after.consensus)

    def keep_uploads(self, files: Mapping[str, bytes]) -> Path:
        """Save uploaded files, by name, and give the path to load them from."""
        return locations.keep_files(files, self.folder)

    def copy_to(self, folder: Path) -> None:
        """Copy the choices, decisions and fits, for a run that must not change these."""
        catalog = self.catalog
        for name, project in catalog.projects.items():
            own = Snapshot(self.folder, name, project)
            catalog.projects[name] = project.changed(sources=own.sources, options=own.options)
        write_catalog(catalog, folder)
        for path in self.folder.glob(decisions_file(self.folder, "*").name):
            DecisionFile(path).copy_to(folder / path.name)
        if (self.folder / "fits").is_dir():
            shutil.copytree(self.folder / "fits", folder / "fits", dirs_exist_ok=True)

    def notice(self) -> None:
        """Look at the disk, and tell each of the `watchers` how many looks in a row have found no
        change there, whoever made it."""
        with self.lock:
            try:
                state: object = self.snapshot().key, self.catalog
            except (CrowdlabError, OSError) as error:  # each watcher meets it too, and shows it
                state = str(error)
            self._quiet = self._quiet + 1 if state == self._seen else 0
            self._seen = state
            for watcher in list(self.watchers.values()):
                watcher(self._quiet)

    def _set(self, **choices: Any) -> Self:
        with self.lock:
            catalog, draft = self.catalog, self.snapshot().changed(**choices)
            draft.fit()
            return self._store(draft, catalog)

    def _store(self, draft: Snapshot, before: Catalog, make_current: bool = False) -> Self:
        """Write only what differs from `before`, so that two notebooks keep each other's work."""
        self._latest = draft
        if draft.name == before.current and draft.project == before.projects[draft.name]:
            return self
        draft.require_data()
        old = dict(before.projects.get(draft.name, ()))
        news = {name: value for name, value in draft.project if old.get(name) != value}

        def store(catalog: Catalog) -> None:
            # Another notebook may have renamed or removed it while it was being fitted.
            names = {each.id: name for name, each in catalog.projects.items()}
            name = names.get(draft.id, draft.name)
            if draft.id not in names and (old or name in catalog.projects):
                raise InputError(f"Another notebook removed or replaced {name}. Try again.")
            catalog.projects[name] = catalog.projects.get(name, draft.project).changed(**news)
            if make_current:
                catalog.current = name

        return self._edit(store)

    def _edit(self, change: Callable[[Catalog], None]) -> Self:
        with self.lock:
            with editing_catalog(self.folder) as catalog:
                change(catalog)
            self.notice()
        return self


def _share(margin: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 <= float(margin) < 1:
            return float(margin)
    raise InputError(f"The margin is {margin!r}. Give a share from 0 to 1, such as 0.15.")
