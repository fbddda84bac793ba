"""Time and memory as a corpus grows: ten times PICO, and a simulated one from shards."""

import argparse
import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

from measure import command, report

import crowdlab
from crowdlab.datasets.simulate import make_crowd, simulate


def copies(corpus, count):
    for copy in range(count):
        for unit in corpus:
            yield replace(
                unit, id=f"{unit.id}/{copy}", doc=unit.doc and f"{unit.doc}/{copy}", gold=None
            )


def ten_times_pico(folder):
    pico, runs = crowdlab.read("pico"), []
    for count in (1, 10):
        crowdlab.write(crowdlab.Corpus(copies(pico, count)), folder / "pico.jsonl")
        runs.append(command("aggregate", folder / "pico.jsonl", "-o", folder / "out.jsonl"))
        report(f"PICO x {count}", "{1:.1f} s, {2:.0f} MB".format(*runs[-1]))
    ratios = (large / small for small, large in zip(*runs, strict=True))
    report("ratios", "time {1:.1f}, memory {2:.1f}".format(*ratios))


def traffic():
    """What one iteration sends to each worker, and gets back from each shard."""
    pico = crowdlab.read("pico")
    for method in ("dawid-skene", "hmm-crowd", "bsc-seq", "auto"):
        model = crowdlab.aggregator(method).fit(pico)
        (fit,) = getattr(model, "chain_", model).fits_
        out, back = (len(pickle.dumps(part)) / 1e6 for part in (fit.parameters, fit.counts))
        report(f"PICO, {method}", f"{out:.2f} MB out, {back:.2f} MB back")


def simulated(folder, tokens):
    """Five of 40 simulated workers on each PICO abstract, with the vote as the truth to mark."""
    voted = crowdlab.Majority().fit_predict(crowdlab.read("pico"))
    truth = crowdlab.Corpus(replace(unit, gold=answer) for unit, answer in voted)
    crowd = simulate(truth, make_crowd(careful=15, lazy=10, sloppy=15))
    count = -(-tokens // int(crowd.tokens.bounds[-1]))
    stored = crowdlab.ShardedCorpus.write(copies(crowd, count), folder / "shards")
    run = command("aggregate", stored.folder, "-o", folder / "out.jsonl")
    size = f"{count * crowd.tokens.bounds[-1]:,} tokens in {len(stored.paths)} shards"
    report(size, "{1:.0f} s, {2:.0f} MB, {0:.0f} CPU s".format(*run))


def cluster(folder):
    """PICO from shards, here and on a Dask cluster of two processes."""
    from distributed import LocalCluster

    stored = crowdlab.ShardedCorpus.write(copies(crowdlab.read("pico"), 1), folder / "shards")
    here, there = folder / "here.jsonl", folder / "there.jsonl"
    report("In one process", f"{command('aggregate', stored.folder, '-o', here).seconds:.0f} s")
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as workers:
        address = workers.scheduler_address
        run = command("aggregate", stored.folder, "-o", there, "--scheduler", address)
    same = here.read_bytes() == there.read_bytes()
    report("On the cluster", f"{run.seconds:.0f} s; {'the same' if same else 'another'} output")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["pico", "traffic", "cluster", "simulated"])
    parser.add_argument("--tokens", type=int, default=100_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.part == "pico":
            ten_times_pico(Path(name))
        elif args.part == "traffic":
            traffic()
        elif args.part == "cluster":
            cluster(Path(name))
        else:
            simulated(Path(name), args.tokens)
