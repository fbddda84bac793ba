"""The LSTM tagger: from a lesson to a trained network, and from text to spans."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch

from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.settings import About, Epochs, HeldOut, Patience, Seed
from crowdlab.core.tags import TagSet
from crowdlab.neural.device import choose_device
from crowdlab.neural.lstm.inputs import Lexicon
from crowdlab.neural.lstm.learner import READING_BATCH, Descent, Examples, to_arrays, to_tensors
from crowdlab.neural.lstm.network import Crowd, Dropout, Network
from crowdlab.neural.vectors import Vectors, load_vectors
from crowdlab.taggers.base import Arrays, Tagger
from crowdlab.taggers.decoding import decode
from crowdlab.taggers.epochs import run_epochs
from crowdlab.taggers.lesson import Lesson
from crowdlab.taggers.passages import Answers, Passages


@dataclass(eq=False, repr=False, kw_only=True)
class LSTM(Tagger):
    """The BiLSTM-CRF of Lample et al. (2016). It treats every judgment as right."""

    name = "lstm"

    vectors: Annotated[
        str, About("auto, random, a GloVe or word2vec text file, or a model's name or folder")
    ] = "auto"
    epochs: Epochs = 30
    patience: Patience = 3
    held_out: HeldOut = 0.1
    width: Annotated[int, About("size of the word LSTM and the hidden layer", 1)] = 100
    dropout: Annotated[float, About("share of activations dropped in training", 0, 1)] = 0.3
    learning_rate: Annotated[float, About("Adam's step size", 0)] = 0.006
    seed: Seed = 0
    device: Annotated[str, About("auto, cpu, cuda or mps")] = "auto"

    def _fit(self, lesson: Lesson) -> None:
        device, tagset = choose_device(self.device), TagSet(self.labels_)
        training, validation = lesson.split(self.held_out, self.seed)
        passages = Passages.of(training)
        self._lexicon = Lexicon.of(passages, load_vectors(str(self.vectors), passages.words))
        self._workers = self._rate_workers(lesson)
        network = self._build()
        network.initialise(torch.Generator().manual_seed(self.seed))

        def examples(corpus: Corpus, passages: Passages) -> Examples:
            answers = Answers.of(corpus, passages, tagset, tuple(self._workers))
            return Examples(passages, self._lexicon.encode(passages), answers)

        learner = Descent(
            network.to(device),
            tagset,
            examples(training, passages),
            examples(validation, Passages.of(validation)) if validation else None,
            self.learning_rate,
            self.dropout,
            self.seed,
        )
        settings = self.get_params() | {"tagger": self.name, "vectors": self.vectors_}
        weights = run_epochs(learner, lesson, self.epochs, self.patience, settings)
        network.load_state_dict(to_tensors(weights))
        self._network = network

    @property
    def vectors_(self) -> str:
        """Where the word vectors came from, or "random"."""
        return self._lexicon.vectors.source if self._lexicon.vectors else "random"

    @torch.no_grad()
    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        network, tagset = self._network.to(choose_device(self.device)), TagSet(self.labels_)
        passages = Passages.of(corpus)
        inputs = self._lexicon.encode(passages)
        scores = np.zeros((len(passages.word), len(tagset)), np.float32)
        for chosen in passages.batches(READING_BATCH):
            encoded = network.encode(inputs.select(chosen), Dropout())
            scores[passages.rows(chosen)] = network.scores(encoded).numpy(force=True)
        transitions = network.transitions.numpy(force=True)
        return decode(
            corpus, passages, tagset, scores, transitions, threshold, self.word_threshold_
        )

    def _rate_workers(self, lesson: Lesson) -> dict[str, float]:
        """The workers who get a vector, each with their share in where zero lies."""
        return {}

    def _crowd(self) -> Crowd:
        return Crowd()

    def _build(self) -> Network:
        return Network(self._lexicon, len(TagSet(self.labels_)), self.width, self._crowd())

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        lexicon, arrays = self._lexicon, to_arrays(self._network.state_dict())
        vectors = None
        if lexicon.vectors:
            arrays["vectors"] = lexicon.vectors.table
            vectors = {k: getattr(lexicon.vectors, k) for k in ("source", "words", "tokenizer")}
        return vars(lexicon) | {"vectors": vectors, "workers": self._workers}, arrays

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        vectors = state["vectors"] and Vectors(table=arrays.pop("vectors"), **state["vectors"])
        self._lexicon = Lexicon(state["characters"], state["words"], vectors)
        self._workers = state["workers"]
        self._network = self._build()
        self._network.load_state_dict(to_tensors(arrays))
        self.device = "auto"  # the machine that trained it may have had another
