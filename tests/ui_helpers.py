"""Data for the workbench's tests."""

import ipywidgets
from browser import MARKUP
from bs4 import BeautifulSoup
from markupsafe import escape
from tiny import unit

import crowdlab
from crowdlab import Corpus, Judgment, Span, Unit
from crowdlab.ui.spans import SpanView

LABEL, WORKER = f"L{MARKUP}", f'w"{MARKUP} $a$'


def click(html, action):
    """Click what has this action in an `Html` widget, without a browser."""
    assert f'data-action="{escape(action)}"' in html.value
    html._handle_custom_msg({"action": action}, [])


def visible(widget):
    """The widget and all that it shows, apart from what its style hides."""
    if widget.layout.display != "none":
        yield widget
        failed = "cl-failed" in widget._dom_classes
        for child in [widget.status] if failed else getattr(widget, "children", ()):
            yield from visible(child)


def on_screen(widget):
    """The words and tooltips that a widget shows."""
    parts = []
    for each in visible(widget):
        if isinstance(each, SpanView):
            parts.append(words(each.to_html()))
        elif hasattr(each, "on_action"):
            parts.append(words(each.value))
        elif not isinstance(each, ipywidgets.Box):
            names = ("description", "placeholder", "value", "options", "allowed_tags")
            parts += [str(getattr(each, name, "")) for name in names]
    return " ".join(parts)


def words(html):
    soup = BeautifulSoup(str(html), "html.parser")
    tooltips = [each["title"] for each in soup.select("[title]")]
    return " ".join(" ".join([soup.get_text(" "), *tooltips]).split())


def disputed(path):
    """Three sentences, of which the workers split evenly over Tarnby in the first."""
    mirel, tarnby = (2, 7, "PER"), (16, 22, "LOC")
    ossin = [(0, 5, "PER")]
    units = [
        unit(
            "u1",
            "🎉 Mirel visited Tarnby Bay",
            a=[mirel, tarnby],
            b=[mirel, tarnby],
            c=[mirel],
            d=[mirel],
        ),
        unit("u2", "Ossin sat down", a=ossin, b=ossin, c=ossin, d=ossin),
        unit("u3", "Rain fell all day", a=[], b=[], c=[], d=[]),
    ]
    crowdlab.write(Corpus(units), path)
    return path


def marked_up(path):
    """A crowd with markup in every text, id, document, label and worker's name."""
    units = []
    for number in range(12):
        text = f"🎉 Mirel met Ossin on day {number} {MARKUP} for $5 or $6"
        mirel, ossin = Span(2, 7, LABEL), Span(12, 17, "PER")
        answers = {
            "ana": (mirel, ossin),
            "ben": (mirel, ossin),
            WORKER: (mirel, ossin)[number % 3 :],
        }
        judgments = tuple(Judgment(*answer) for answer in answers.items())
        gold = Judgment("gold", (mirel, ossin))
        units.append(Unit(f"u{number}{MARKUP}", text, judgments, gold, f"d{number // 3}{MARKUP}"))
    crowdlab.write(Corpus(units), path)
    return path
