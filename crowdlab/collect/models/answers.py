"""Stored replies as judgments, with a report of all that did not count."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from crowdlab.collect.models.asking import Asking
from crowdlab.collect.models.prompt import Reading
from crowdlab.collect.models.service import Request
from crowdlab.core.records import BROKEN, COST, GUIDELINE, INVENTED, Judgment, Unit
from crowdlab.core.report import UNREADABLE, LoadReport, excerpt
from crowdlab.io.values import Json


@dataclass
class Answers:
    asking: Asking
    report: LoadReport

    def annotated(self, unit: Unit, requests: Mapping[str, Mapping[int, Request]]) -> Unit:
        """A model judges a text only if its replies about all the pieces can be read."""
        judgments, broken = [], []
        for model, pieces in requests.items():
            where, found, read, written = f"{unit.id!r}, by {model}", Reading(), 0, 0
            for start, request in pieces.items():
                if not (stored := self.asking.store.to(request.key)):
                    self._note_missing(request, where)
                    break
                response, usage = stored[-1]
                if not self.asking.prompt.read(response, request.text, found, start):
                    self._note_broken(response["choices"][0], model, where)
                    broken.append(model)
                    break
                read, written = read + usage[0], written + usage[1]
            else:
                judgments.append(self._judgment(model, found, (read, written), where))
        meta = {**(unit.meta or {}), BROKEN: broken} if broken else unit.meta
        return replace(unit, judgments=tuple(judgments), meta=meta)

    def _judgment(self, model: str, found: Reading, usage: tuple[int, int], where: str) -> Judgment:
        budget = self.asking.budget
        meta: Json = {GUIDELINE: self.asking.prompt.version}
        meta |= {"input_tokens": usage[0], "output_tokens": usage[1]}
        meta |= {COST: budget.cost(model, usage)} if budget.prices else {}
        for key, lost, what in (
            (INVENTED, found.invented, "Some quotes are not in the text."),
            ("outside_schema", found.foreign, "Some labels or attributes are not in the schema."),
        ):
            if lost:
                meta[key] = lost
                self.report.note("left out", what, f"{where}: {excerpt(lost[0])}", count=len(lost))
        self.report.quotes[model].update(found.fits)
        return Judgment(model, (*sorted(set(found.spans)),), meta=meta, attributes=found.attributes)

    def _note_missing(self, request: Request, where: str) -> None:
        what = "Some requests were not sent (--budget, --dry-run). A rerun goes on from there."
        if why := self.asking.failures.get(request.key):
            what, where = "Some requests got no reply. A rerun sends them again.", f"{where}: {why}"
        self.report.note("left out", what, where)

    def _note_broken(self, choice: Json, model: str, where: str) -> None:
        self.report.quotes[model][UNREADABLE] += 1
        what = "Refused or unreadable replies have no vote (--retry-failed)."
        if choice.get("finish_reason") == "length":
            what = "Replies that were cut short have no vote (--retry-failed --max-tokens N)."
        said = choice["message"].get("refusal") or choice["message"].get("content") or ""
        self.report.note("left out", what, f"{where}: {excerpt(str(said))}")
