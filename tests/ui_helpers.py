"""Data for the workbench's tests."""

from browser import MARKUP
from markupsafe import escape
from tiny import unit

import crowdlab
from crowdlab import Corpus, Judgment, Span, Unit

LABEL, WORKER = f"L{MARKUP}", f'w"{MARKUP} $a$'


def click(html, action):
    """Click what has this action in an `Html` widget, without a browser."""
    assert f'data-action="{escape(action)}"' in html.value
    html._handle_custom_msg({"action": action}, [])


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
