"""A token classifier's epochs, each of them one run of the library's `Trainer`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import cross_entropy

from crowdlab.core.consensus import Consensus
from crowdlab.metrics import evaluate
from crowdlab.neural.backbone import layer_list, quiet
from crowdlab.neural.classifier import IGNORED, Classifier
from crowdlab.neural.data import Step, TrainingSet
from crowdlab.neural.device import fast_dtype, to_arrays, to_tensors
from crowdlab.neural.passages import group_by_length
from crowdlab.storage.models import Arrays

_BATCH_PIECES = 320
_FEWEST_STEPS = 100  # of an epoch: a small corpus is repeated
_WARM_UP_STEPS = 15
_LEANING = math.log(2)


@dataclass(eq=False)
class FineTuning(transformers.TrainerCallback):
    """Trains the head and all layers but the lowest, whose share is `frozen`.

    The learning rate falls to 0 over all epochs. Each epoch warms up a new optimiser, so that the
    trained weights are all that a checkpoint needs, and it holds no pickles as the Trainer's do.
    """

    classifier: Classifier
    examples: list[dict[str, list[int]]]
    data: TrainingSet
    epochs: int
    learning_rate: float
    frozen: float
    seed: int

    def __post_init__(self) -> None:
        model = self.classifier.model
        layers = layer_list(model.base_model)
        model.base_model.requires_grad_(False)
        layers[int(self.frozen * len(layers)) :].requires_grad_(True)

    def train(self, epoch: int) -> Iterator[tuple[float, float]]:
        rng, device = np.random.default_rng([self.seed, epoch]), self.classifier.device
        lengths = np.array([len(each["labels"]) for each in self.examples])
        batches: list[np.ndarray] = []
        while len(batches) < _FEWEST_STEPS:
            batches += group_by_length(lengths, _BATCH_PIECES, rng)
        first, last = self.learning_rate * (1 - np.array([epoch, epoch + 1]) / self.epochs)
        pad = transformers.DataCollatorForTokenClassification(self.classifier.tokenizer)
        self._epoch, self._losses = epoch, list[float]()
        with TemporaryDirectory() as unused, quiet():
            arguments = transformers.TrainingArguments(
                unused,
                num_train_epochs=1,
                per_device_train_batch_size=1,  # each item is a batch already
                learning_rate=first,
                lr_scheduler_type="polynomial",
                lr_scheduler_kwargs={"lr_end": last},
                warmup_steps=_WARM_UP_STEPS,
                seed=int(rng.integers(2**32)),
                use_cpu=device.type == "cpu",
                dataloader_pin_memory=False,
                remove_unused_columns=False,
                logging_steps=1,
                logging_nan_inf_filter=False,
                save_strategy="no",
                report_to="none",
                disable_tqdm=True,
            )
            trainer = _Trainer(
                self.classifier.model,
                arguments,
                lambda items: pad([self.examples[n] for batch in items for n in batch]),
                batches,
                callbacks=[self],
            )
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.train()
        yield trainer.state.global_step / trainer.state.max_steps, float(np.mean(self._losses))

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        """The Trainer calls this after each step."""
        if "loss" in logs:
            self._losses.append(logs["loss"])
            if state.global_step < state.max_steps:
                done = self._epoch + state.global_step / state.max_steps
                self.data.report(Step(done, self.epochs, float(np.mean(self._losses))))
            control.should_training_stop |= self.data.stop.is_set() or math.isnan(logs["loss"])

    def validate(self) -> tuple[None, float] | None:
        if (gold := self.data.validation) is None:
            return None
        found = Consensus(gold, self.classifier.spans([unit.text for unit in gold]))
        return None, evaluate(found, {unit.id: unit.judgments[0].spans for unit in gold}).f1

    def weights(self) -> Arrays:
        named = self.classifier.model.named_parameters()
        return to_arrays({name: weights for name, weights in named if weights.requires_grad})

    state = weights

    def restore(self, state: Arrays) -> None:
        self.classifier.model.load_state_dict(to_tensors(state), strict=False)


class _Trainer(transformers.Trainer):
    def compute_loss(self, model: Any, inputs: dict[str, torch.Tensor], **_: Any) -> torch.Tensor:
        """Cross-entropy with O's score raised, so that the model's own odds of a span are doubled.

        A consensus misses more than it invents, and the pipeline has no threshold to lower.
        """
        tags = inputs.pop("labels")
        # The argument `bf16` would hold only for a model's first Trainer.
        half = fast_dtype(tags.device) == torch.bfloat16
        with torch.autocast(tags.device.type, torch.bfloat16, enabled=half):
            scores = model(**inputs).logits.flatten(0, 1).float().clone()
        scores[:, 0] += _LEANING
        return cross_entropy(scores, tags.flatten(), ignore_index=IGNORED)
