"""How many judgments a unit is worth, and who should give the next ones."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known
from crowdlab.io.formats.label_studio.writing import UNIT_ID
from crowdlab.io.formats.table import guard
from crowdlab.io.lines import dump
from crowdlab.io.replacing import replacing
from crowdlab.metrics import Match, evaluate, usual_match
from crowdlab.review.places import list_votes
from crowdlab.storage.files import PathLike
from crowdlab.workers import WorkerAnalysis

_STEPS = (1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100)
_PRIOR_SPANS = 20  # a label's own F1 and the worker's overall one weigh alike at this many spans
_UNFIT = ("spammer", "copies another worker")


def quality_curve(
    corpus: Corpus,
    model: Aggregator,
    *,
    repeats: int = 3,
    use_gold: bool = True,
    match: Match | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The scores of `model`'s method when each unit keeps at most so many random `judgments`.

    `low` and `high` are the worst and best F1 of the repeats, and the last row keeps everything.
    Without gold the scores are against the fitted model's own answer, so they end at 1 by
    construction: they show when the answer stops changing, not how right it is.
    """
    if repeats < 1:
        raise InputError(f"repeats is {repeats}. Give 1 or more.")
    has_gold = use_gold and bool(corpus.scoring_gold)
    # The other rows learn from no answers, and the gold may be among those that `model` was given.
    full = (model.clone().fit(corpus) if has_gold and model.learned_from_ else model).predict(
        corpus
    )
    right = corpus.gold if has_gold else {unit.id: answer.spans for unit, answer in full}
    match = match or usual_match(corpus)
    sizes = np.array([len(unit.judgments) for unit in corpus if unit.judgments])
    # A limit that few units reach would only repeat the last row.
    limits = [limit for limit in _STEPS if (sizes > limit).mean() > 0.1]
    trials = [(limit, repeat) for limit in limits for repeat in range(repeats)]

    def score(limit: int, consensus: Consensus) -> dict[str, float]:
        spent = {"judgments": limit, "mean_judgments": np.minimum(sizes, limit).mean()}
        return spent | evaluate(consensus, right, match=match).to_dict()

    rows = [score(sizes.max(), full)]
    for done, (limit, repeat) in enumerate(trials, 1):
        rows.append(score(limit, model.clone().fit_predict(thin(corpus, limit, seed + repeat))))
        if progress:
            progress(done, len(trials))
    groups = pd.DataFrame(rows).groupby("judgments")
    curve = groups.mean().assign(low=groups["f1"].min(), high=groups["f1"].max()).reset_index()
    curve.attrs = {"against": "gold" if has_gold else "the full consensus", "match": match}
    return curve


def thin(corpus: Corpus, limit: int, seed: int = 0) -> Corpus:
    """At most `limit` judgments a unit. Workers are drawn by document, as they are hired."""
    random = np.random.default_rng(seed)
    lots: dict[tuple[int, str], float] = {}
    units = []
    for unit, document in zip(corpus, corpus.document_numbers.tolist(), strict=True):
        draws = [lots.setdefault((document, j.worker), random.random()) for j in unit.judgments]
        kept = tuple(unit.judgments[i] for i in sorted(np.argsort(draws)[:limit]))
        units.append(replace(unit, judgments=kept))
    thinned = Corpus(units, labels=corpus.labels, workers=corpus.workers, name=corpus.name)
    thinned.tokens = corpus.tokens
    return thinned


def next_judgments(
    consensus: Consensus,
    workers: WorkerAnalysis,
    *,
    available: Collection[str] | None = None,
    limit: int = 50,
    per_worker: int | None = None,
    known: Known | None = None,
) -> pd.DataFrame:
    """The units that most need another judgment, each with the best worker who has not seen it.

    Units that nobody judged come first, then those with the most doubt for each judgment that
    they have; `known` ones need none. `expected_f1` is a cautious estimate of the worker's F1 on
    the labels in doubt. Flagged spammers and copiers are passed over, and so is whoever skipped
    or rejected the unit. `per_worker` caps the load.
    """
    for name, most in {"limit": limit, "per_worker": per_worker}.items():
        if most is not None and most < 1:
            raise InputError(f"{name} is {most}. Give 1 or more.")
    corpus, doubts = consensus.corpus, list_votes(consensus)
    doubts["doubt"] = (doubts["chosen"] - doubts["confidence"]).abs()
    skill = _skill_by_label(workers, available).reindex(columns=list(corpus.labels))
    sizes = np.array([len(unit.judgments) for unit in corpus])
    doubt = np.bincount(doubts["position"], doubts["doubt"], len(corpus))
    need = np.where(sizes > 0, doubt / sizes.clip(1), np.inf)
    order = np.argsort(-need, kind="stable").tolist()
    wanted = [p for p in order if need[p] > 0 and corpus[p].id not in (known or {})][:limit]

    declined = corpus.report.declined if corpus.report else {}
    load, rows = Counter[str](), []
    for position in wanted:
        unit = corpus.units[position]
        weights = doubts[doubts["position"] == position].groupby("label")["doubt"].sum()
        weights = weights.reindex(skill.columns, fill_value=0) + 1e-9
        busy = [name for name, count in load.items() if count == per_worker]
        seen = [*(each.worker for each in unit.judgments), *declined.get(unit.id, ())]
        free = skill.drop([*busy, *seen], errors="ignore")
        expected = free.fillna(0) @ (weights / weights.sum())
        reason = (
            f"Most doubt is about {weights.idxmax()}." if sizes[position] else "Not judged yet."
        )
        if expected.empty:
            best = (None, np.nan, f"{reason} Needs a new worker.")
        else:
            best = (expected.idxmax(), expected.max(), reason)
            load[expected.idxmax()] += 1
        rows.append((unit.id, sizes[position], doubt[position], *best))
    return pd.DataFrame(
        rows, columns=["id", "judgments", "doubt", "worker", "expected_f1", "reason"]
    )


def write_tasks(plan: pd.DataFrame, corpus: Corpus, path: PathLike, force: bool = False) -> None:
    """The units of `next_judgments` as tasks to import, each with `unit_id` and `assigned_to`.

    The suffix chooses the form: .json for Label Studio, .jsonl for doccano and Prodigy, or .csv.
    Only `force` replaces a file that someone has worked in.
    """
    tasks = [
        {"text": corpus[unit].text, UNIT_ID: unit, "assigned_to": "" if pd.isna(worker) else worker}
        for unit, worker in zip(plan["id"], plan["worker"], strict=True)
    ]
    match Path(path).suffix.lower():
        case ".json":
            content = b"[\n" + b",\n".join(dump({"data": t}).rstrip() for t in tasks) + b"\n]\n"
        case ".jsonl":
            content = b"".join(map(dump, tasks))
        case ".csv":
            content = _as_csv(tasks)
        case _:
            raise InputError(
                f"{path}: end the name with .json for Label Studio, .jsonl for doccano or Prodigy, "
                "or .csv."
            )
    with replacing(path, force) as place:
        place.write_bytes(content)


def _as_csv(tasks: list[dict[str, str]]) -> bytes:
    """An apostrophe would shift every offset in the tool, so a cell that needs one is refused."""
    for task in tasks:
        if any(guard(cell) != cell and not re.fullmatch(r"-\d+", cell) for cell in task.values()):
            raise InputError(
                f"A spreadsheet would take part of text {task[UNIT_ID]!r} for a formula. Save the "
                "tasks as .json or .jsonl."
            )
    return (
        pd.DataFrame(tasks, columns=["text", UNIT_ID, "assigned_to"]).to_csv(index=False).encode()
    )


def _skill_by_label(workers: WorkerAnalysis, available: Collection[str] | None) -> pd.DataFrame:
    """[worker, label]: F1, drawn towards the low end of the worker's overall interval."""
    names = workers.table.index
    if available is not None:
        if unknown := set(available).difference(names):
            raise InputError(f"There is no worker {min(unknown)!r}. Check the spelling.")
        names = names[names.isin(list(available))]
    names = names.difference(workers.flags.loc[workers.flags["flag"].isin(_UNFIT), "worker"])
    f1, spans = (
        workers.by_label.pivot(index="worker", columns="label", values=column)
        .reindex(index=names, columns=list(workers.corpus.labels))
        .fillna(0)
        for column in ("f1", "spans")
    )
    overall = workers.table.loc[names, "f1_low"].fillna(0)
    return (f1 * spans).add(_PRIOR_SPANS * overall, axis=0) / (spans + _PRIOR_SPANS)
