"""What should the guideline say? The errors that models share, and what a new version changed."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import pandas as pd
from natsort import natsorted

from crowdlab.core.errors import counted
from crowdlab.core.records import Span, shifted
from crowdlab.core.text import split_sentences, tokenize
from crowdlab.metrics.confusions import excerpt
from crowdlab.metrics.error_kinds import find_errors
from crowdlab.workers.candidates import Candidate, consensus_of
from crowdlab.workers.reference import Reference, in_points

_KIND = ["kind", "label", "given"]
_PHRASES, _EXAMPLES, _PLACES_TRIED = 3, 5, 50
_SHORT = 200  # characters
_LESSONS = {
    "missed": "“{words}” is easily missed: mark it as {label}.",
    "spurious": "“{words}” is no {given}: leave it unmarked.",
    "wrong label": "“{words}” is {label}, and not {given}.",
}
_EDGES = "Mark exactly “{words}” as {label}, no more and no less."


def shared_places(reference: Reference, models: Mapping[str, Candidate]) -> pd.DataFrame:
    """A row for each place where more than half of the answers make one kind of error, the most
    widely shared first. With several experts, each answer counts once against each."""
    triples = [
        (position, each.answers[position], right)
        for position, experts in reference.checked.items()
        for each in models.values()
        if position in each.answers and position not in each.broken
        for right in experts.values()
    ]
    answers = Counter(position for position, _, _ in triples)
    errors = find_errors([each[1] for each in triples], [each[2] for each in triples])
    errors = errors.fillna("").assign(position=[triples[n][0] for n in errors["answer"]])
    # Models draw a wrong edge in different places, so overlapping errors of one kind are one.
    alike = errors.groupby(["position", *_KIND], sort=False)
    rows = []
    for (position, kind, label, given), numbers in alike.indices.items():
        if len(numbers) * 2 <= answers[position]:
            continue
        for start, end, erring in _runs(errors[["start", "end", "answer"]].to_numpy()[numbers]):
            if (share := len(erring) / answers[position]) > 0.5:
                own = (s for s in triples[min(erring)][2] if s.start < end and start < s.end)
                span = next((s for s in own if s.label == label), Span(start, end, given))
                words = span.covered(reference.corpus.units[position].text)
                rows.append((kind, label, given, share, position, span.start, span.end, words))
    places = pd.DataFrame(rows, columns=[*_KIND, "share", "position", "start", "end", "words"])
    return places.sort_values(["share", "position", "start"], ascending=[False, True, True])


def shared_errors(reference: Reference, places: pd.DataFrame) -> pd.DataFrame:
    """A row for each kind of error, with the right `label` and the `given`, commonest first."""
    rows = []
    for kind, own in _by_kind(places):
        phrases = dict(Counter(own["words"]).most_common(_PHRASES))
        first = own[own["words"] == next(iter(phrases))].iloc[0]
        unit = reference.corpus.units[first["position"]]
        example = excerpt(unit.text, int(first["start"]), int(first["end"]))
        rows.append((*kind, len(own), "; ".join(phrases), unit.id, example))
    return pd.DataFrame(rows, columns=[*_KIND, "places", "phrases", "id", "example"])


def schema_examples(reference: Reference, places: pd.DataFrame) -> str:
    """TOML for a schema file: a short checked sentence for each of the commonest kinds of error."""
    examples: dict[str, tuple[str, list[str]]] = {}
    for (kind, label, given), own in _by_kind(places):
        usable = [
            (*found, place.words)
            for place in own[:_PLACES_TRIED].itertuples()
            if (found := _sentence(reference, place.position, place.start, place.end))
        ]
        if usable:  # an example is paid for with every request
            text, spans, words = min(usable, key=lambda each: max(len(each[0]), _SHORT))
            lesson = _LESSONS.get(kind, _EDGES).format(words=words, label=label, given=given)
            examples.setdefault(text, (spans, []))[1].append(lesson)
        if len(examples) == _EXAMPLES:
            break
    return "\n".join(
        f"[[examples]]\ntext = {_toml(text)}\nnote = {_toml(' '.join(notes))}\nspans = {spans}\n"
        for text, (spans, notes) in examples.items()
    )


def compare_versions(
    reference: Reference, candidates: Mapping[str, Candidate], method: str
) -> pd.DataFrame:
    """For each version of the guideline against the one `before` it by name: a row for each model
    that answered under both, and for their consensus. `gap` is the gain on the same texts."""
    versions: dict[str, dict[str, str]] = defaultdict(dict)
    for name, each in candidates.items():
        model, _, version = name.rpartition("@")
        if model and each.guideline:
            versions[version][model] = name
    rows = []
    for before, after in pairwise(natsorted(versions)):
        old, new = versions[before], versions[after]
        both = sorted(old.keys() & new.keys())
        works = {m: [candidates[side[m]].answers for side in (new, old)] for m in both}
        if len(both) > 1:
            texts = reference.shared_texts([work for pair in works.values() for work in pair])
            teams = ([side[model] for model in both] for side in (new, old))
            merged = [consensus_of(reference.corpus, team, texts, method) for team in teams]
            works = {"the consensus": merged} | works
        pair = {"before": before, "after": after}
        rows += [{"model": m} | pair | reference.gap(now, then) for m, (now, then) in works.items()]
    columns = ["model", "before", "after", "texts", "f1", "gap", "low", "high"]
    return pd.DataFrame(rows, columns=columns).dropna(subset="gap").set_index("model")


def describe_versions(versions: pd.DataFrame) -> list[str]:
    """A sentence for each two versions, about the consensus or else about the one model."""
    lines = []
    for row in versions.drop_duplicates(["before", "after"]).itertuples():
        verb = "is better than" if row.low > 0 else "is worse than"
        lines.append(
            f"Version {row.after} of the guideline "
            f"{verb if row.low > 0 or row.high < 0 else 'is not shown to differ from'} "
            f"{row.before}: on {counted(row.texts, 'checked texts')}, the F1 of {row.Index} "
            f"changes by {in_points(row.gap, row.low, row.high)}."
        )
    return lines


def _runs(errors: Sequence[Sequence[int]]) -> list[tuple[int, int, set[int]]]:
    """Rows of start, end and answer, joined where they overlap."""
    runs: list[tuple[int, int, set[int]]] = []
    for start, end, answer in sorted(map(tuple, errors)):
        if runs and start < runs[-1][1]:
            first, last, erring = runs.pop()
            runs.append((first, max(last, end), erring | {answer}))
        else:
            runs.append((start, end, {answer}))
    return runs


def _by_kind(places: pd.DataFrame) -> list[tuple[tuple[str, str, str], pd.DataFrame]]:
    return sorted(places.groupby(_KIND), key=lambda item: -len(item[1]))


def _sentence(reference: Reference, position: int, start: int, end: int) -> tuple[str, str] | None:
    """The sentence at this place and its spans in TOML, if the experts agree on them and a schema
    would find each again by its words."""
    text = reference.corpus.units[position].text
    around = [(a, b) for a, b in split_sentences(text) if a < end and start < b] or [(start, end)]
    start, end = around[0][0], around[-1][1]
    spans, *others = (
        shifted(sorted({s for s in own if s.start < end and start < s.end}), -start)
        for own in reference.checked[position].values()
    )
    sentence, after = text[start:end], 0
    tokens, words = tokenize(sentence), [span.covered(sentence) for span in spans]
    recur = len(set(words)) < len(words)
    for span, own in zip(spans, words, strict=True):
        is_whole = span.start in tokens[:, 0] and span.end in tokens[:, 1] and not span.fragments
        if not is_whole or "…" in own or "..." in own or sentence.find(own, after) != span.start:
            return None
        after = span.end * recur
    if any(each != spans for each in others):
        return None
    pairs = [(own, span.label) for span, own in zip(spans, words, strict=True)]
    table = ", ".join(f"{_toml(own)} = {_toml(label)}" for own, label in pairs)
    return sentence, _toml(pairs) if recur else f"{{ {table} }}"


def _toml(value: object) -> str:
    """TOML's strings and arrays are JSON's, but for one more control character to escape."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
