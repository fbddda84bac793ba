"""Checked texts that are shown to the models, and which of the texts they give away."""

from collections.abc import Sequence
from typing import Any

from crowdlab.collect.schema import Example, Schema
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, located
from crowdlab.io.assemble.texts import fingerprint
from crowdlab.io.reading import read

_SHORTEST_PASSAGE = 20  # characters; a shorter text may lie inside an example by chance


def read_examples(source: Any, schema: Schema) -> list[Example]:
    """Each text's gold, or else its one answer. Texts that nobody has read are passed over."""
    corpus, examples = read(source), []
    for unit in corpus:
        answers = [unit.gold] if unit.gold else unit.judgments
        with located(f"{corpus.name}, text {unit.id!r}"):
            if len({frozenset(each.spans) for each in answers}) > 1:
                raise InputError("its answers differ. Give the examples one checked answer each.")
            for answer in answers[:1]:
                schema.check_labels(span.label for span in answer.spans)
                examples.append(Example(unit.text, answer))
    if not examples:
        raise InputError(f"{corpus.name} has no marked text to use as an example. Mark some first.")
    return examples


def given_away(corpus: Corpus, examples: Sequence[Example]) -> set[str]:
    """The ids of the texts that are an example, lie inside one, or are the source of one.

    A passage that several texts have is as likely in unchecked texts, so it flatters no score.
    """
    texts = {unit.id: fingerprint(unit.text) for unit in corpus} if examples else {}
    distinct, shown = set(texts.values()), set()
    for example in (fingerprint(each.text) for each in examples):
        sources = [text for text in distinct if example in text]
        shown.add(example)
        shown.update(sources if len(sources) == 1 else ())
        shown.update(t for t in distinct if len(t) >= _SHORTEST_PASSAGE and t in example)
    return {unit_id for unit_id, text in texts.items() if text in shown}
