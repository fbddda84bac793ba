"""What a table's columns mean, whatever their case, spacing and punctuation."""

from collections.abc import Iterable, Mapping
from typing import Any

from crowdlab.core.errors import InputError

ROLES = {
    role: names.split()
    for role, names in {
        "records": "",
        "id": "id unitid textid itemid taskid sentenceid sentid exampleid passageid tweetid "
        "task item unit",
        "doc": "doc docid documentid document filename file",
        "text": "text sentence passage paragraph abstract content fulltext documenttext doctext "
        "sourcetext body tweet context",
        "worker": "worker workerid annotator annotatorid annotatorname workername coder rater "
        "raterid labeler labeller judge contributor user userid username annotatedby "
        "labeledby labelledby annotatoremail useremail createdby",
        "start": "start startoffset begin startchar charstart spanstart offsetstart startindex "
        "startidx startpos startposition beginoffset",
        "end": "end endoffset stop endchar charend spanend offsetend endindex endidx endpos "
        "endposition",
        "label": "label tag entitytype entitylabel spanlabel type category class code labels "
        "entity",
        "span": "span spantext quote mention coveredtext selectedtext entitytext surface",
        "spans": "spans entities annotations ents",
        "token": "token tok word form tokens words",
        "status": "status assignmentstatus",
        "submission": "assignmentid submissionid responseid attempt",
        "trust": "trust",
        "seconds": "seconds worktimeinseconds leadtime",
        "confidence": "confidence",
        "fragments": "fragments",
        "links": "links",
        "length": "length",
        "item": "",
        "round": "round",
    }.items()
}
MODEL_COLUMNS = ("model", "modelname", "modelid", "llm")
"""These name the annotator beside quotes. Beside offsets they may name what wrote the text."""
QUESTIONS = ("question", "query", "prompt")
"""Fields that say what was asked, so that one text under two of them is two units."""
VERSIONS = ("guidelineversion", "promptversion", "guideline", "promptname", "promptid", "prompt")
"""Fields that may say which version of the guideline an answer followed, the surest first."""
TIMES = ("submittedat", "submittime", "updatedat", "annotatedat", "timestamp", "createdat")
"""Fields that say when an answer was given."""
_KNOWN = {name for names in ROLES.values() for name in names}


def plain(name: object) -> str:
    return "".join(filter(str.isalnum, str(name).casefold()))


def is_known(name: object) -> bool:
    """Whether a header cell names a role, or a field of an MTurk or Argilla table."""
    return plain(name) in _KNOWN or str(name).strip().endswith((".responses", ".users"))


class Columns:
    """A table's column names, found by role. `chosen` is the user's own mapping."""

    def __init__(self, names: Iterable[str], chosen: Mapping[str, str] | None = None) -> None:
        self.names = list(dict.fromkeys(names))
        self._chosen = chosen or {}
        self._by_plain = {plain(name): name for name in reversed(self.names)}

    def named(self, *names: str) -> str | None:
        """The first of these columns that the table has."""
        found = (name if name in self.names else self._by_plain.get(plain(name)) for name in names)
        return next(filter(None, found), None)

    def cell(self, row: Mapping[str, Any], *names: str) -> Any:
        return row.get(self.named(*names) or "")

    def chosen(self, role: str) -> list[str]:
        """The columns that the user named for a role, several being joined by +."""
        given = self._chosen.get(role)
        if not given:
            return []
        found = [self.named(name) for name in ([given] if self.named(given) else given.split("+"))]
        if None in found:
            raise InputError(
                f"there is no column or field {given!r} for --columns {role}. "
                f"Choose from: {', '.join(map(repr, self.names))}."
            )
        return [name for name in found if name]

    def get(self, role: str) -> str | None:
        if role in self._chosen:
            return next(iter(self.chosen(role)), None)
        taken = set(map(plain, self._chosen.values()))
        return self.named(*(name for name in ROLES[role] if name not in taken))
