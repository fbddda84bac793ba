"""The tagger `encoder`: a pretrained encoder that learns the crowd's consensus."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from crowdlab.aggregate.decode.answers import to_consensus
from crowdlab.aggregate.decode.candidates import floor_for, from_lattice, join_layers
from crowdlab.aggregate.encoder import Encoder
from crowdlab.aggregate.summary import CorpusSummary
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.records import GOLD, Span
from crowdlab.core.settings import About, Seed
from crowdlab.core.tags import TagSet
from crowdlab.inference.chain import likely_tags
from crowdlab.neural.backbone import DEFAULT_MODEL, Backbone, Cache, Context, FineTune, Model
from crowdlab.neural.data import StoppedError, TrainingSet
from crowdlab.neural.device import Device
from crowdlab.neural.epochs import run_epochs
from crowdlab.neural.reader import Learner, Reader, seeded
from crowdlab.neural.windows import Targets, Window
from crowdlab.storage.models import Arrays
from crowdlab.taggers.base import Tagger

_TUNING_EPOCHS = 2


@dataclass(kw_only=True, eq=False, repr=False)
class EncoderTagger(Tagger):
    """A small CRF head on the frozen states e of a pretrained encoder.

    It first settles individual judgments with the method `encoder`, so that what the whole crowd
    missed is not learned as nothing. Then it maximises Σ log p(y | x) over that consensus:

        p(y | x) = exp(Σ_i head(e)_i[y_i] + A[y_(i-1), y_i]) / Z(x)

    The head is dilated convolutions, as in Strubell et al. (2017), Fast and Accurate Entity
    Recognition with Iterated Dilated Convolutions. EMNLP.

    >>> import crowdlab
    >>> model = EncoderTagger(model="sentence-transformers/all-MiniLM-L6-v2", epochs=1)
    >>> model = model.fit(crowdlab.read("sample")[:60], consensus="gold")
    >>> text = "Patients took metformin twice daily."
    >>> [span.covered(text) for span in model.tag(text)]
    ['metformin', 'twice daily']
    """

    name = "encoder"

    model: Model = DEFAULT_MODEL
    fine_tune: FineTune = False
    epochs: Annotated[int, About("passes with the encoder frozen; fine-tuning adds two", 1)] = 4
    context: Context = True
    cache: Cache = False
    device: Device = "auto"
    seed: Seed = 0

    def _fit(self, data: TrainingSet) -> None:
        corpus, epochs = data.corpus, self.epochs + _TUNING_EPOCHS * self.fine_tune
        backbone = Backbone(str(self.model), self.device, self.cache)
        tagsets = [TagSet(group) for group in CorpusSummary.of(corpus).layers(self.labels_)]

        def prepare(corpus: Corpus) -> list[Window]:
            windows = backbone.windows(corpus, self.context)
            for _ in backbone.encode(windows):
                data.wait(epochs)
            return windows

        def as_given(corpus: Corpus) -> Targets:
            return Targets.of(corpus, [unit.judgments[0].spans for unit in corpus], tagsets)

        with seeded(self.seed), suppress(StoppedError):
            self._reader = reader = Reader(backbone, tagsets)
            targets = as_given(corpus)
            reader.start([], targets)  # what an early stop leaves: a reader that marks nothing
            windows = prepare(corpus)
            targets = Targets.of(corpus, settle(data, self, epochs), tagsets)
            gold = data.validation
            validation = (prepare(gold), as_given(gold)) if gold else None
            reader.start(windows, targets)
            learner = Learner(
                reader, (windows, targets), validation, self.epochs, epochs, self.seed
            )
            run = self.get_params() | {"tagger": self.name, "model": backbone.fingerprint}
            reader.restore(run_epochs(learner, data, epochs, epochs, run))

    def _predict(self, corpus: Corpus, threshold: float | None) -> Consensus:
        reader = self._reader
        lattices = reader.lattices(
            reader.backbone.windows(corpus, self.context), corpus.tokens.bounds
        )
        floor = floor_for(threshold)
        by_layer = [
            (from_lattice(lattice, tagset, likely_tags(lattice), floor), lattice.posteriors)
            for lattice, tagset in zip(lattices, reader.tagsets, strict=True)
        ]
        return to_consensus(corpus, *join_layers(by_layer), threshold)

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        reader = self._reader
        layers = [tagset.labels for tagset in reader.tagsets]
        return {"encoder": reader.backbone.identity(), "layers": layers}, reader.arrays()

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.device = "auto"  # the machine that trained it may have had another
        backbone = Backbone.reopen(self.model, state["encoder"], self.cache)
        self._reader = Reader(backbone, [TagSet(labels) for labels in state["layers"]])
        self._reader.restore(arrays)


def settle(data: TrainingSet, tagger: Tagger, epochs: int) -> Sequence[Sequence[Span]]:
    """Each text's one answer. Judgments go to the method `encoder`, with the tagger's encoder."""
    corpus = data.corpus
    known = {u.id: u.judgments[0].spans for u in corpus if u.judgments[0].worker == GOLD}
    if data.aggregated or len(known) == len(corpus):
        return [unit.judgments[0].spans for unit in corpus]
    settings = tagger.get_params()
    shared = settings.keys() & {"model", "context", "cache", "device", "seed"}
    method = Encoder(**{name: settings[name] for name in shared})
    method.fit(corpus, known=known, progress=lambda *_: data.wait(epochs))
    return method.predict(corpus, known=known).spans
