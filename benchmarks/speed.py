"""crowdlab beside crowd-kit and hmmlearn at equal iterations, and the speed of the whole path.

Run it with `make bench` on an idle machine. Every fit is timed whole, from a new corpus that has
only its tokens, with the kernels compiled; the other libraries get their arrays ready made.
"""

import logging
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit import aggregation
from hmmlearn.hmm import CategoricalHMM
from measure import command, report, seconds

import crowdlab
from crowdlab.core.corpus import Corpus
from crowdlab.inference import em
from crowdlab.inference.shards import InMemory
from crowdlab.inference.spelling import Spelling

ITERATIONS, REPEATS = 50, 5


def fit_seconds(model, corpus, threads=None):
    fresh = Corpus(corpus.units)
    fresh.tokens = crowdlab.text.Tokens(corpus.tokens.ranges, corpus.tokens.bounds)
    os.environ["CROWDLAB_THREADS"] = str(threads or "")
    taken = seconds(lambda: model.fit(fresh), repeats=1)
    del os.environ["CROWDLAB_THREADS"]
    return taken


def against_crowd_kit(ner):
    votes = crowdlab.Majority().fit(ner).layers_[0].votes(ner)
    columns = {
        "task": votes.token_rows(),
        "worker": votes.spread(votes.worker),
        "label": votes.tags,
    }
    table = pd.DataFrame(columns)
    equal = {"max_iter": ITERATIONS, "tol": 0}
    for ours, theirs in [
        (crowdlab.DawidSkene(**equal), aggregation.DawidSkene(n_iter=ITERATIONS, tol=-np.inf)),
        (crowdlab.MACE(restarts=1, **equal), aggregation.MACE(n_restarts=1, n_iter=ITERATIONS)),
    ]:
        own = min(fit_seconds(ours, ner) for _ in range(REPEATS))
        other = seconds(lambda: theirs.fit(table), 1)  # noqa: B023
        report(
            f"NER, {ours.name}", f"{own:.3f} s; crowd-kit {other:.1f} s; {other / own:.0f} times"
        )


def against_hmmlearn(pico):
    words = Spelling(pico).word.number[:, None].astype(int)
    lengths, model = np.diff(pico.tokens.bounds), crowdlab.HMMCrowd(max_iter=ITERATIONS, tol=0)
    # In turns, so that a host whose speed drifts treats both alike.
    turns = [[fit_seconds(model, pico, threads) for threads in (1, 2)] for _ in range(REPEATS)]
    one, two = np.min(turns, axis=0) / ITERATIONS
    report(
        "PICO, an hmm-crowd iteration",
        f"{two * 1e3:.1f} ms on two threads, {one * 1e3:.1f} ms on one; {one / two:.2f} times",
    )
    for kind in ("log", "scaling"):
        plain = CategoricalHMM(
            3, n_iter=ITERATIONS, tol=-np.inf, implementation=kind, random_state=0
        )
        other = seconds(lambda: plain.fit(words, lengths), 1) / ITERATIONS  # noqa: B023
        report(f"PICO, hmmlearn ({kind})", f"{other * 1e3:.0f} ms; {other / two:.1f} times")


def bandwidth(pico):
    """The E-step's unavoidable traffic, reading each shard once, against a large copy's."""
    model = crowdlab.HMMCrowd().fit(pico)
    _, shards = model.layers_[0].pack_all(InMemory.split(pico), {})
    parameters = model.fits_[0].parameters
    step = seconds(lambda: list(shards.map(em.expect, parameters)), 20)
    moved = sum(a.nbytes for shard in shards.parts for a in vars(shard).values() if a is not None)
    blocks = InMemory([(np.ones(2**25), np.ones(2**25)) for _ in range(2)])
    copy = 4 * 2**28 / seconds(lambda: list(blocks.map(lambda pair: np.copyto(*pair))))
    report(
        "PICO, the E-step",
        f"{step * 1e3:.1f} ms, {moved / step / 1e9:.1f} GB/s; "
        f"{moved / step / copy:.0%} of a copy's {copy / 1e9:.0f} GB/s",
    )


def refit(ner):
    model = crowdlab.Auto().fit(ner)

    def again():
        rest = ner.without_workers([ner.workers[3]])
        return crowdlab.Auto().fit(rest, start=model).predict(rest)

    report("NER, auto without a worker, fit and predict", f"{seconds(again):.2f} s")


def commands():
    report(
        "crowdlab --help", "{:.2f} s, {:.0f} MB".format(*min(command("--help") for _ in range(5)))
    )
    with tempfile.TemporaryDirectory() as folder:
        for method in ("auto", "hmm-crowd"):
            runs = (
                command("aggregate", "pico", "--method", method, "-o", Path(folder, "out.jsonl"))
                for _ in range(2)
            )
            report(f"crowdlab aggregate pico, {method}", "{:.1f} s, {:.0f} MB".format(*min(runs)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    commands()
    ner, pico = crowdlab.read("ner-paper"), crowdlab.read("pico")
    refit(ner)
    against_hmmlearn(pico)
    bandwidth(pico)
    against_crowd_kit(ner)
