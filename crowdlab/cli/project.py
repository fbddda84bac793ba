"""`--workspace FOLDER` in place of INPUT: a project's data, exclusions, method and decisions."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from crowdlab.core import registry
from crowdlab.core.errors import InputError

if TYPE_CHECKING:
    from crowdlab.workspace import Snapshot

_REFUSED = ("tune", "model", "scheduler")  # no project stores these


def add_workspace_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--workspace", metavar="FOLDER", help="in place of INPUT: the notebooks' project there")
    add("--project", metavar="NAME", help="another project of that workspace than its current one")


def open_project(args: Namespace) -> "Snapshot":
    """The project as it stood when the command first asked for it."""
    from crowdlab.workspace import Workspace

    if "snapshot" not in args:
        _check_folder(args.workspace)
        args.snapshot = Workspace(args.workspace).snapshot(args.project)
    snapshot: Snapshot = args.snapshot
    return snapshot


def _check_folder(folder: str) -> None:
    """A folder without choices would pass for a new workspace, which holds the sample."""
    path = Path(folder).expanduser()
    if not (path / "workspace.json").is_file() and not any(path.glob("decisions-*.sqlite")):
        raise InputError(
            f"{folder} is not a workspace. Give the folder in which the notebooks keep their "
            "choices, such as crowdlab-work, once you have loaded your data there."
        )


def project_with_method(args: Namespace) -> "Snapshot":
    """The project, with the method and settings of the command line if it has any."""
    from crowdlab.core.settings import parse_settings

    for name in _REFUSED:
        if getattr(args, name, None) is not None and getattr(args, name) is not False:
            raise InputError(
                f"--{name.replace('_', '-')} would give other labels than the project's. Leave it "
                "out, or give INPUT in place of --workspace."
            )
    project = open_project(args).using(args.method)
    settings = parse_settings(registry.find(project.method, registry.METHODS), args.set)
    settings |= {"abstaining": args.abstaining} if args.abstaining else {}
    project = project.using(None, project.settings | settings) if settings else project
    if getattr(args, "threshold", None) is not None:
        project = project.changed(threshold=args.threshold)
    if getattr(args, "use_gold", False):
        if not project.corpus.gold:
            raise InputError(f"{project.name} has no gold to use. Add it in the first notebook.")
        project = project.changed(use_gold=True)
    args.snapshot = project
    return open_project(args)
