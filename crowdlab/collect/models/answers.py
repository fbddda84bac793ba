"""Replies as judgments, with a report of all that did not count."""

from collections.abc import Mapping
from dataclasses import replace

from crowdlab.collect.models.asking import Asking, Reply
from crowdlab.collect.models.prompt import Reading
from crowdlab.collect.models.service import Request
from crowdlab.core.records import BROKEN, COST, GUIDELINE, INVENTED, Judgment, Unit, shifted
from crowdlab.core.report import UNREADABLE, LoadReport, excerpt
from crowdlab.io.values import Json


def annotated(
    unit: Unit, requests: Mapping[str, Mapping[int, Request]], asking: Asking, report: LoadReport
) -> Unit:
    """A model judges a text only if its replies about all the pieces can be read."""
    judgments, broken = [], []
    for model, pieces in requests.items():
        where, whole, read, written = f"{unit.id!r}, by {model}", Reading(), 0, 0
        for start, request in pieces.items():
            reply = asking.replies.get(request.key)
            if not (reply and (part := reply.reading)):
                report.note("left out", *_why_not(reply, asking.failures.get(request.key), where))
                report.quotes[model][UNREADABLE] += bool(reply)
                broken += [model] if reply else []
                break
            whole.spans += shifted(part.spans, start) if start else part.spans
            whole.attributes = part.attributes  # a text that is labelled whole is never cut
            whole.invented += part.invented
            whole.foreign += part.foreign
            report.quotes[model].update(part.fits)
            read, written = read + reply.usage[0], written + reply.usage[1]
        else:
            meta: Json = {GUIDELINE: asking.prompt.version, **_losses(whole, report, where)}
            meta |= {"input_tokens": read, "output_tokens": written}
            if asking.budget.prices:
                meta[COST] = asking.budget.cost(model, (read, written))
            spans = tuple(sorted(set(whole.spans)))
            judgments.append(Judgment(model, spans, meta=meta, attributes=whole.attributes))
    kept = {**(unit.meta or {}), BROKEN: broken} if broken else unit.meta
    return replace(unit, judgments=tuple(judgments), meta=kept)


def _losses(found: Reading, report: LoadReport, where: str) -> Json:
    losses = {}
    for key, lost, what in (
        (INVENTED, found.invented, "Some quotes are not in the text."),
        ("outside_schema", found.foreign, "Some labels or attributes are not in the schema."),
    ):
        if lost:
            losses[key] = lost
            report.note("left out", what, f"{where}: {excerpt(lost[0])}", count=len(lost))
    return losses


def _why_not(reply: Reply | None, failure: Exception | None, where: str) -> tuple[str, str]:
    if failure:
        return "Some requests got no reply. A rerun sends them again.", f"{where}: {failure}"
    if not reply:
        return "Some requests were not sent. Each must fit --budget at its --max-tokens.", where
    choice = reply.response["choices"][0]
    said = choice["message"].get("refusal") or choice["message"].get("content") or ""
    what = "Refused or unreadable replies have no vote (--retry-failed)."
    if choice.get("finish_reason") == "length":
        what = "Replies that were cut short have no vote (--retry-failed --max-tokens N)."
    return what, f"{where}: {excerpt(str(said))}"
