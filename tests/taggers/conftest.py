"""A toy crowd that any tagger learns in a second, and small settings for each tagger."""

import random

import pytest

import crowdlab
from crowdlab import Corpus, Judgment, Span, Unit

NAMES = ["Ana Silva", "Ben", "Chloé Roy", "Dmitri", "Eva Lund", "Femi"]
DRUGS = ["aspirin", "folic acid", "heparin", "insulin"]
FRAMES = ["{} takes {} daily.", "Then {} stopped {}.", "We gave {} some {} today."]
SMALL = {"vectors": "random", "width": 16, "epochs": 3, "learning_rate": 0.03, "dropout": 0.1}
SETTINGS = {"crf": {}, "crf-ma": {"epochs": 3}} | dict.fromkeys(
    ["lstm", "lstm-crowd", "lstm-crowd-cat"], SMALL
)


def make_crowd(size=60, seed=0):
    """`ana` and `ben` are right; `lazy` never marks a drug."""
    rng, units = random.Random(seed), []
    for number in range(size):
        name, drug = rng.choice(NAMES), rng.choice(DRUGS)
        text = rng.choice(FRAMES).format(name, drug)
        spans = tuple(
            Span(text.index(words), text.index(words) + len(words), label)
            for words, label in [(name, "PERSON"), (drug, "DRUG")]
        )
        judgments = Judgment("ana", spans), Judgment("ben", spans), Judgment("lazy", spans[:1])
        units.append(Unit(f"u{number}", text, judgments, Judgment("gold", spans)))
    return Corpus(units, name="toy")


@pytest.fixture(scope="session")
def crowd():
    return make_crowd()


@pytest.fixture(scope="session")
def fresh():
    return make_crowd(25, seed=1)


@pytest.fixture(scope="session")
def small():
    """Make a quick tagger by name."""
    return lambda name, **settings: crowdlab.tagger(name, **SETTINGS[name] | settings)


@pytest.fixture(scope="session", params=SETTINGS)
def trained(request, small, crowd):
    return small(request.param).fit(crowd)
