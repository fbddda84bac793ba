"""CRF-MA as a tagger: the CRF that it learns, applied to new text."""

from dataclasses import dataclass
from typing import Annotated

from crowdlab.core.settings import About, Epochs, HeldOut, Patience, Penalty, Seed
from crowdlab.core.tags import TagSet
from crowdlab.taggers.crf_ma.mixture import Mixture
from crowdlab.taggers.epochs import run_epochs
from crowdlab.taggers.lesson import Lesson
from crowdlab.taggers.linear import LinearTagger


@dataclass(eq=False, repr=False, kw_only=True)
class CRFMATagger(LinearTagger):
    """A CRF that learns which judgment of each passage to believe. An epoch is one round of EM."""

    name = "crf-ma"

    epochs: Epochs = 6
    patience: Patience = 2
    held_out: HeldOut = 0.1
    l2: Penalty = 1.0
    sharpness: Annotated[
        float, About("a worker's reliability is their F1 to this power", 0, 50)
    ] = 8.0
    seed: Seed = 0

    def _fit(self, lesson: Lesson) -> None:
        training, validation = lesson.split(self.held_out, self.seed)
        mixture = Mixture(training, TagSet(self.labels_), self.l2, self.sharpness, validation)
        settings = {"tagger": self.name, **self.get_params()}
        mixture.restore(run_epochs(mixture, lesson, self.epochs, self.patience, settings))
        self._chain = mixture.chain
