"""The forms for reading options, and for the settings of a method or a tagger."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import ipywidgets as widgets

from crowdlab.core.settings import Setting, settings_of
from crowdlab.io import READERS
from crowdlab.io.options import CHOICES, OPTIONS, ReadOptions, from_typed
from crowdlab.ui.kit.controls import ALIGNED, Dropdown, reveal, row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import muted
from crowdlab.ui.kit.wording import option_title
from crowdlab.workspace.locations import listed, typed_paths, written_paths

_CHOICES = {**CHOICES, "format": READERS}


class OptionsForm(widgets.VBox):
    """Only the options that are set, or were asked for, take up room."""

    def __init__(self) -> None:
        self._usual = vars(ReadOptions())
        self._filled: dict[str, object] = {}
        self.controls = {name: self._option(name) for name in OPTIONS}
        self._rows = {
            name: row(control, Html(muted(self._help(name))))
            for name, control in self.controls.items()
        }
        offered = [(f"{each.help} ({option_title(name)})", name) for name, each in OPTIONS.items()]
        self.add = Dropdown(
            options=[("Add one, if crowdlab guessed wrong…", None), *offered],
            **sized("Reading options", "520px"),
        )
        self.add.observe(lambda change: self.offer(change.new), "value")
        super().__init__([self.add, *self._rows.values()])
        self.fill({})

    def offer(self, name: str | None) -> None:
        if name:
            reveal(self._rows[name], True)
            self.add.index = 0

    def take(self, option: str) -> None:
        """Set an option from its name and value, such as `keep draft`."""
        name, _, value = option.partition(" ")
        control = self.controls[name]
        if isinstance(self._usual[name], tuple):
            value = ", ".join(dict.fromkeys([*_items(control.value), value]))
        control.value = True if isinstance(control, widgets.Checkbox) else value
        self.offer(name)

    def fill(self, options: Mapping[str, Any], keep: Collection[str] = ()) -> None:
        """Show these options, apart from the controls named in `keep`."""
        for name, control in self.controls.items():
            if name in keep:
                continue
            value = options.get(name)
            if isinstance(control, widgets.Text):
                value = written_paths(listed(value)) if name == "gold" else value
                control.value = as_typed(value or "")
            else:
                control.value = value or self._usual[name]
            self._filled[name] = control.value
            reveal(self._rows[name], value)

    def edited(self) -> list[str]:
        """The controls that the user has changed since they were filled."""
        return [name for name, each in self.controls.items() if each.value != self._filled[name]]

    def options(self) -> dict[str, Any]:
        """What differs from the usual, as keywords for `crowdlab.read`."""
        given = {name: self._parse(name, each.value) for name, each in self.controls.items()}
        return {
            name: value for name, value in given.items() if value and value != self._usual[name]
        }

    def _help(self, name: str) -> str:
        typed = name in CHOICES and isinstance(self.controls[name], widgets.Text)
        return OPTIONS[name].help + (f". Choose from: {', '.join(CHOICES[name])}" if typed else "")

    def _option(self, name: str) -> Any:
        usual = self._usual[name]
        if name in _CHOICES and not isinstance(usual, tuple | dict):
            options = [("detect", None)] * (usual is None) + [(c, c) for c in _CHOICES[name]]
            return Dropdown(options=options, description=option_title(name), **ALIGNED)
        return _control(option_title(name), usual if isinstance(usual, bool) else "")

    def _parse(self, name: str, value: Any) -> Any:
        if name == "gold":
            return typed_paths(value)
        if isinstance(self._usual[name], tuple | dict):
            return from_typed(name, _items(value))
        return value.strip() if isinstance(value, str) else value


def is_complete(option: str) -> bool:
    """Whether `OptionsForm.take` can set this as it stands, with nothing left to fill in."""
    name, _, value = option.partition(" ")
    allowed = _CHOICES.get(name, {"skip_invalid": [""], "gold_worker": ["ground_truth"]}.get(name))
    return value in (allowed or ())


class SettingsForm(widgets.Accordion):
    """A control for each setting of a method or tagger. `changed` is called after each edit."""

    def __init__(self, changed: Callable[..., object] | None = None) -> None:
        self.fields: dict[str, tuple[Setting, Any]] = {}
        self._changed, self._kind = changed, type(None)
        super().__init__([widgets.VBox()], titles=["Settings"])

    def list(self, kind: Any, hidden: Collection[str] = ()) -> None:
        """A setting that the user changed stays changed for the next kind that has it."""
        if kind is self._kind:
            return
        edited = {n: f.value for n, (s, f) in self.fields.items() if f.value != as_typed(s.default)}
        self.fields, self._kind, rows = {}, kind, []
        for name, setting in settings_of(kind).items():
            if name not in hidden:
                control = _control(name, edited.get(name, as_typed(setting.default)))
                if self._changed:
                    control.continuous_update = False  # a half-typed number is no setting
                    control.observe(self._changed, "value")
                self.fields[name] = setting, control
                rows.append(row(control, Html(muted(setting.about.help))))
        self.children[0].children = rows

    def fill(self, values: Mapping[str, Any]) -> None:
        for name, (setting, field) in self.fields.items():
            field.value = as_typed(values.get(name, setting.default))

    def values(self) -> dict[str, Any]:
        """The settings that differ from their defaults. An empty box stands for the default."""
        return {
            name: _items(typed) if setting.default == () else setting.parse(typed)
            for name, (setting, field) in self.fields.items()
            if (typed := str(field.value).strip()) not in ("", str(as_typed(setting.default)))
        }


def _control(name: str, value: bool | str) -> Any:
    kind = widgets.Checkbox if isinstance(value, bool) else widgets.Text
    return kind(value, description=name, **ALIGNED)


def _items(typed: str) -> list[str]:
    return [item.strip() for item in typed.split(",") if item.strip()]


def as_typed(value: Any) -> bool | str:
    if isinstance(value, Mapping):
        return ", ".join(f"{old}={new}" for old, each in value.items() for new in listed(each))
    if isinstance(value, list | tuple):
        return ", ".join(value)
    return value if isinstance(value, bool) else str(value)
