"""The one place where text becomes HTML. A `str` is always escaped; only `Markup` passes as is."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

STYLE = (Path(__file__).parent / "style.css").read_text("utf-8")
ROOT_CLASS = "cl mathjax_ignore tex2jax_ignore"  # or Jupyter typesets what lies between two $


def join(*parts: object) -> Markup:
    """Text and markup in a row. Lists and generators are spread, and None is left out."""
    return Markup().join(
        join(*part) if isinstance(part, Iterable) and not isinstance(part, str) else _text(part)
        for part in parts
        if part is not None
    )


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. `class_` gives `class` and `data_x` gives `data-x`; None leaves one out."""
    written = join(
        Markup(' {}="{}"').format(key.rstrip("_").replace("_", "-"), _text(value))
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{escape(name)}{written}>{join(*children)}</{escape(name)}>")


def button(*children: object, action: object, **attributes: object) -> Markup:
    """A button that calls the `on_action` of the `Html` widget that shows it."""
    return tag("button", *children, data_action=action, **attributes)


def toggle(*children: object, action: object, on: bool, **attributes: object) -> Markup:
    """A button that shows whether it is the one chosen."""
    return button(*children, action=action, aria_pressed=str(on).lower(), **attributes)


def note(*children: object, kind: str = "plain") -> Markup:
    """A paragraph set apart: "plain", "good", "warning" or "error"."""
    role = "alert" if kind == "error" else None
    return tag("div", *children, class_=f"cl-note cl-{kind}", role=role)


def muted(*children: object) -> Markup:
    return tag("p", *children, class_="cl-muted")


def flow(*children: object) -> Markup:
    """Buttons and words in a row that wraps."""
    return tag("div", *children, class_="cl-flow")


def excerpt(text: str) -> Markup:
    """The start of a text, on one line."""
    return tag("div", text[:200], class_="cl-excerpt")


def chip(text: object, kind: str = "plain") -> Markup:
    return tag("bdi", text, class_=f"cl-chip cl-{kind}")


def tiles(figures: Mapping[str, object]) -> Markup:
    """Headline figures, each above its name."""
    cells = (
        tag("div", tag("b", f"{value:,}" if isinstance(value, int) else value), tag("span", name))
        for name, value in figures.items()
    )
    return tag("div", cells, class_="cl-tiles")


def rendered(markdown: str) -> Markup:
    """Markdown with tables. Any HTML, link or image in it stays text."""
    parser = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])
    return Markup(parser.render(markdown))


def _text(value: object) -> Markup:
    """Escaped, with a stand-in for half an emoji, which no message to the browser can hold."""
    return Markup(escape(value).encode("utf-8", "replace").decode())
