"""What the annotators' page asks of a desk, as JSON. Any front end may post it to LINK/api.

{"ask": "job"}
    gets `job`: the schema, less the quiz's answers. Every other reply has the latest one too.
{"ask": "page", "ticket": ""}
    gets `page`: the annotator's stage and `task`. Give the ticket of a task that they have begun.
{"ask": "quiz", "choices": […], "tries": 2}
    gets `page` and `receipt`. `tries` is the page's `quiz_tries`.
{"ask": "answer", "ticket": …, "answer": {"spans": […]}}
    gets the next `page`, and a `receipt` with `saved` and any `reason` for a refusal. The answer
    is written as in crowdlab JSON Lines.

Send a request again after a reply with `problem`, but not after one with `refused`.
"""

import logging
from http import HTTPStatus
from pathlib import Path
from typing import Any

from crowdlab.collect.desk import BadAnswerError, Desk, NoAccessError, Page, Receipt
from crowdlab.core.colours import label_colours
from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.core.text import tokenize
from crowdlab.io import lines
from crowdlab.io.values import Json

log = logging.getLogger(__name__)


def _joined(*names: str) -> str:
    return "\n".join((Path(__file__).parents[1] / name).read_text("utf-8") for name in names)


SCRIPT = _joined(
    *(f"ui/spans/{name}.js" for name in ("draw", "gestures")),
    *(f"collect/page/{name}.js" for name in ("selection", "draft", "outbox", "screens", "page")),
)
"""Defines `annotate(root, post)`, the page. `post` takes a request to `respond`."""
STYLE = _joined("ui/kit/style.css", "ui/spans/spans.css", "collect/page/page.css")


def respond(desk: Desk, request: Any) -> tuple[HTTPStatus, Json]:
    try:
        return HTTPStatus.OK, _reply(desk, request) | {"job": _job(desk)}
    except BadAnswerError as error:
        return HTTPStatus.BAD_REQUEST, {"refused": f"That was refused, because {error}"}
    except NoAccessError as error:
        return HTTPStatus.FORBIDDEN, {"problem": str(error)}
    except CrowdlabError as error:  # it names files, so only the organiser's log gets it
        log.error(f"A page cannot use the job. {error}")
        problem = "The server cannot store answers just now. Tell the organiser if it lasts."
        return HTTPStatus.SERVICE_UNAVAILABLE, {"problem": problem}


def _reply(desk: Desk, request: Any) -> Json:
    match request:
        case {"ask": "job"}:
            return {}
        case {"ask": "page", "ticket": str(begun)}:
            page = desk.page(begun)
            gone = begun and not (page.task and page.task.ticket == begun)
            return {"page": _page(page), "receipt": {"reason": gone and desk.why_closed(begun)}}
        case {"ask": "quiz", "choices": list(choices), "tries": int(tries)}:
            passed = desk.answer_quiz(choices, tries)
            return {"page": _page(desk.page()), "receipt": {"passed": passed}}
        case {"ask": "answer", "ticket": str(ticket), "answer": dict(record)}:
            try:
                answer = lines.parse_judgment(record, "you")
            except InputError as error:
                raise BadAnswerError(f"it is no answer ({error})") from None
            receipt = desk.submit(ticket, answer.spans, answer.links, answer.attributes)
            return {"page": _page(desk.page()), "receipt": _receipt(receipt)}
    raise BadAnswerError("it is no request that the server knows.")


def _job(desk: Desk) -> Json:
    """The schema, less the quiz's answers. Every reply has it, since it may have been revised."""
    schema = desk.schema
    return {
        "annotator": desk.annotator().id,
        "title": schema.title,
        "instructions": schema.instructions,
        "labels": [*schema.labels.items()],
        "colours": [*label_colours(schema.labels).items()],
        "attributes": [each._asdict() for each in schema.attributes],
        "text_labels": [each._asdict() for each in schema.text_labels],
        "links": [each._asdict() for each in schema.links],
        "examples": [e._asdict() | {"answer": lines.to_json(e.answer)} for e in schema.examples],
        "quiz": [{"text": each.text, "choices": each.choices} for each in schema.quiz],
    }


def _page(page: Page) -> Json:
    if (task := page.task) is None:
        return vars(page)
    tokens = tokenize(task.text) if task.tokens is None else task.tokens
    shown = {"spans": [*map(lines.span_json, task.spans)], "tokens": tokens.tolist()}
    return vars(page) | {"task": vars(task) | shown}


def _receipt(receipt: Receipt) -> Json:
    return vars(receipt) | {"solution": receipt.solution and lines.to_json(receipt.solution)}
