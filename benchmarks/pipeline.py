"""A saved tagger's exact-span F1 on CoNLL files through `transformers.pipeline`, without crowdlab.

    crowdlab train ner-paper -o model --tagger transformers --consensus encoder
    python benchmarks/pipeline.py model conll2003/eng.testa conll2003/eng.testb

The pipeline is built by the code on the model's card, and reads one sentence at a time.
"""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from itertools import accumulate
from pathlib import Path

from seqeval.metrics.sequence_labeling import get_entities


def sentences(path: Path) -> Iterator[tuple[str, set[tuple[int, int, str]]]]:
    """Each sentence's words joined by spaces, and its gold spans."""
    for block in re.split(r"\n\s*\n", path.read_text("utf-8").strip()):
        words, *_, tags = zip(*map(str.split, block.splitlines()), strict=True)
        if words[0] != "-DOCSTART-":
            starts = [0, *accumulate(len(word) + 1 for word in words)]
            entities = get_entities(list(tags))
            yield " ".join(words), {(starts[a], starts[b + 1] - 1, kind) for kind, a, b in entities}


def score(tag, path: Path) -> None:
    started = time.process_time()
    texts, golds = zip(*sorted(sentences(path), key=lambda pair: len(pair[0])), strict=True)
    right = found = 0
    for gold, spans in zip(golds, tag(list(texts), batch_size=32), strict=True):
        right += len(gold & {(s["start"], s["end"], s["entity_group"]) for s in spans})
        found += len(spans)
    wanted = sum(map(len, golds))
    print(
        f"{path.name}: {len(texts):,} sentences, {wanted:,} spans, precision {right / found:.2%}, "
        f"recall {right / wanted:.2%}, F1 {2 * right / (found + wanted):.2%}, "
        f"{time.process_time() - started:.0f} CPU s",
        flush=True,
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, *files = map(Path, sys.argv[1:])
    card = {}
    with chdir(folder):
        exec(re.search("```python\n(.*?)```", Path("README.md").read_text("utf-8"), re.S)[1], card)
    for file in files:
        score(card["tag"], file)
    assert "crowdlab" not in sys.modules
