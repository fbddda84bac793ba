"""Which layers to read, and which of a layer's features is its label.

The choice is made over all files at once, so that every worker is read the same way.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from crowdlab.core.errors import InputError
from crowdlab.io.load import Load
from crowdlab.io.records import Answer, Export, Mark, Relation, entries

# These are chains, or are filled in for every token, so they are the task only where there is
# nothing else.
_LAST_RESORT = (
    {"CoreferenceLink"},
    {"POS"},
    {"Lemma", "Stem", "MorphologicalFeatures", "SurfaceForm"},
)
_USUAL_FEATURES = ("value", "label", "labels", "posvalue", "coarsevalue", "chunkvalue", "type")


def choose_labels(exports: Sequence[Export], load: Load) -> None:
    found = entries(exports, marked=True)
    layers = Counter(mark.layer for *_, answer in found for mark in answer.marks if mark.layer)
    asked = dict(_asked(each, layers) for each in load.options.layers)
    chosen = set(asked) or _default(answer for export, _, answer in found if not export.reference)
    # Gold from another tool has its own names for layers.
    reference = [answer for export, _, answer in found if export.reference]
    is_shared = any(mark.layer in chosen for answer in reference for mark in answer.marks)
    of_gold = chosen if is_shared else _default(reference)
    if len(chosen) > 1 and not asked:
        load.report.note(
            "assumed",
            "Several layers were read together (--layer picks one).",
            ", ".join(sorted(chosen)),
            count=len(chosen),
        )
    for export, record, answer in found:
        kept = {None, *(of_gold if export.reference else chosen)}
        for mark in answer.marks:
            if mark.layer not in kept:
                what = f"The spans of the layer {mark.layer!r} were not read (--layer)."
                load.report.note("left out", what, export.where(record), spans=1)
        answer.marks = [mark for mark in answer.marks if mark.layer in kept]
    _label((mark for *_, answer in found for mark in answer.marks), asked, load)
    _label((each for *_, answer in found for each in answer.relations), {}, load)


def _asked(given: str, layers: Counter[str]) -> tuple[str, str | None]:
    """LAYER, or LAYER:FEATURE."""
    layer, _, feature = (given, "", "") if given in layers else given.partition(":")
    for known in layers:
        if known.casefold() == layer.casefold():
            return known, feature or None
    choices = f"Choose from: {', '.join(layers)}." if layers else "This input has no layers."
    raise InputError(f"--layer: no span is in a layer {layer!r}. {choices}")


def _default(answers: Iterable[Answer]) -> set[str]:
    marks = [mark for answer in answers for mark in answer.marks]
    labelled = [mark for mark in marks if not mark.features or any(mark.features.values())]
    layers = {mark.layer for mark in labelled or marks if mark.layer}
    preferred = (layers.difference(*_LAST_RESORT), *(layers & each for each in _LAST_RESORT))
    return next(filter(None, preferred), set())


def _label(
    annotations: Iterable[Mark | Relation], asked: dict[str, str | None], load: Load
) -> None:
    by_layer: dict[str, list[Mark | Relation]] = defaultdict(list)
    for each in annotations:
        if each.features is not None and each.layer:
            by_layer[each.layer].append(each)
    for layer, members in by_layer.items():
        filled: Counter[str] = Counter()
        for each in members:
            filled.update({name: _is_label(value) for name, value in (each.features or {}).items()})
        feature = asked.get(layer) or _label_feature(filled)
        if asked.get(layer) and feature not in filled:
            raise InputError(
                f"--layer: {layer} has no feature {feature!r}. Choose from: {', '.join(filled)}."
            )
        if len(+filled) > 1 and not asked.get(layer):
            what = "One of a layer's features was taken as its label (--layer LAYER:FEATURE)."
            load.report.note("assumed", what, f"{layer}:{feature}")
        for each in members:
            others = {name: value for name, value in (each.features or {}).items() if value}
            each.label = others.pop(feature, None) if feature else layer
            each.attributes = (others | (each.attributes or {})) or None


def _is_label(value: str | None) -> bool:
    """A checkbox always has a value, which would make it the most used feature."""
    return value not in (None, "true", "false")


def _label_feature(filled: Counter[str]) -> str | None:
    """The most used feature, or one with a usual name that is used at least half as often."""
    ranked = sorted(filled, key=lambda name: -filled[name])
    usual = (
        name
        for name in ranked
        if name.casefold() in _USUAL_FEATURES and filled[name] * 2 >= filled[ranked[0]]
    )
    return next(usual, ranked[0] if ranked else None)
