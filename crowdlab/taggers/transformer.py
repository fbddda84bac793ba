"""The tagger `transformers`: a fine-tuned Hugging Face model, which also runs without crowdlab."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from crowdlab import __version__
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.settings import About, Epochs, Seed
from crowdlab.core.tags import TagSet
from crowdlab.neural.backbone import Cache, Model
from crowdlab.neural.classifier import Classifier
from crowdlab.neural.data import TrainingSet
from crowdlab.neural.device import Device
from crowdlab.neural.epochs import best_epoch, run_epochs
from crowdlab.neural.fine_tuning import FineTuning
from crowdlab.neural.reader import seeded
from crowdlab.storage.models import Weights
from crowdlab.taggers.base import Tagger
from crowdlab.taggers.encoder import settle

_CARD = """\
---
library_name: transformers
pipeline_tag: token-classification
{base}---

# A span tagger

This is `{encoder}`, fine-tuned with crowdlab {version} to mark spans with these labels:

    {labels}

## Use

Run this in the model's folder, or give the folder's path in place of the dot.

```python
from transformers import pipeline

tag = pipeline("token-classification", ".", {call})
spans = tag("Your text.")
```

Each span has a `start`, an `end`, its label as `entity_group`, and a `score`. `crowdlab tag` gives
the same spans, less any blank ones and any white space at their edges. A long text is cut short
without `stride`, and by versions 0.23.1 and 0.23.2 of `tokenizers`.

## Training

It learned from {texts:,} texts with {spans:,} spans, and has the weights of epoch {epoch}.
{score}
`tagger.json` has the settings and each epoch's loss.

## Limits

- It repeats the mistakes that its training labels have in common.
- It finds no overlapping or discontinuous spans, links or attributes.
- A score is the mean probability of a span's tags. It leans towards spans, and is not calibrated.
- The weights may reveal parts of the training texts. The licence of `{encoder}` applies.
"""


@dataclass(kw_only=True, eq=False, repr=False)
class TransformersTagger(Tagger):
    """A pretrained encoder with a linear head, fine-tuned on the consensus by `Trainer`.

    Individual judgments are first settled by the method `encoder`. Each word piece i then learns
    its BIO tag, and `transformers.pipeline` joins the likeliest tags to spans:

        p(y_i | x) = softmax(W e_i + b)[y_i]

    Devlin et al. (2019), BERT: Pre-training of Deep Bidirectional Transformers for Language
    Understanding. NAACL.

    >>> import crowdlab
    >>> model = TransformersTagger(model="sentence-transformers/all-MiniLM-L6-v2", epochs=1)
    >>> model = model.fit(crowdlab.read("sample")[:60], consensus="gold")
    >>> text = "Patients took metformin twice daily."
    >>> [span.covered(text) for span in model.tag(text)]
    ['metformin', 'twice daily']
    """

    name = "transformers"

    # Not RoBERTa, since the pipeline keeps words whole only with BERT's kind of vocabulary.
    model: Model = "google-bert/bert-base-cased"
    epochs: Epochs = 2
    learning_rate: Annotated[float, About("AdamW's first step size", 1e-8)] = 1.5e-4
    frozen: Annotated[float, About("share of the layers, from below, left as they are", 0, 1)] = 0.5
    cache: Cache = False
    device: Device = "auto"
    seed: Seed = 0

    def _fit(self, data: TrainingSet) -> None:
        tagset, texts = TagSet(self.labels_), [unit.text for unit in data.corpus]
        with seeded(self.seed):
            classifier, encoder = Classifier.start(str(self.model), tagset, self.device)
            data.wait(self.epochs)
            answers = settle(data, self, self.epochs)
            examples = list(classifier.examples(texts, answers, tagset))
            learner = FineTuning(
                classifier, examples, data, self.epochs, self.learning_rate, self.frozen, self.seed
            )
            run = self.get_params() | {"tagger": self.name, "model": encoder}
            learner.restore(run_epochs(learner, data, self.epochs, self.epochs, run))
        self._classifier = classifier
        self._size = {"texts": len(texts), "spans": sum(map(len, answers))}

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        found, least = self._classifier.spans([unit.text for unit in corpus]), threshold or 0
        kept = [tuple(s for s in spans if (s.confidence or 0) >= least) for spans in found]
        return Consensus(corpus, kept)

    def _state(self) -> tuple[dict[str, Any], Weights]:
        def write(folder: Path) -> None:
            self._classifier.save(folder)
            (folder / "README.md").write_text(self._card(), "utf-8")

        return self._size, write

    def _restore(self, state: dict[str, Any], folder: Path) -> None:
        self.device = "auto"  # the machine that trained it may have had another
        self._classifier, self._size = Classifier.open(folder), state

    def _card(self) -> str:
        """It gets shared, so it names no worker, and no file or path, which may hold a name."""
        local = Path(self.model).expanduser()
        is_local = local.is_absolute() or local.is_dir()
        epoch = best_epoch(self.steps_, on_gold=True)
        f1 = self.steps_[epoch - 1].validation_f1 if epoch else None
        chosen = f"Its exact-span F1 is {f1 or 0:.1%} on the validation texts, which chose that."
        return _CARD.format(
            base="" if is_local else f"base_model: {self.model}\n",
            encoder=local.name if is_local else self.model,
            version=__version__,
            labels=json.dumps(self.labels_, ensure_ascii=False),
            call=", ".join(f"{k}={json.dumps(v)}" for k, v in self._classifier.call.items()),
            epoch=epoch,
            score="Its accuracy was not measured in training." if f1 is None else chosen,
            **self._size,
        )
