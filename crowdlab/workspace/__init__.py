"""The folder that carries data, method, exclusions and decisions between notebooks. No widgets."""

from crowdlab.workspace.workspace import DEFAULT_FOLDER, Workspace

__all__ = ["DEFAULT_FOLDER", "Workspace"]
