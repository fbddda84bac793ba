"""Projects on disk: their data, choices and decisions, and the labels that follow. No widgets."""

from crowdlab.workspace.snapshot import Snapshot
from crowdlab.workspace.workspace import DEFAULT_FOLDER, Workspace

__all__ = ["DEFAULT_FOLDER", "Snapshot", "Workspace"]
