"""How many judgments a unit is worth, and who should give the next ones."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from crowdlab.aggregate.base import Aggregator, Progress
from crowdlab.core.consensus import Consensus
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.records import Known
from crowdlab.core.report import LoadReport
from crowdlab.io.formats.label_studio.writing import UNIT_ID
from crowdlab.io.formats.table import guard
from crowdlab.io.lines import dump
from crowdlab.io.replacing import replacing
from crowdlab.metrics.bootstrap import RESAMPLES, bounds, resample
from crowdlab.metrics.matching import Match, match_spans, usual_match
from crowdlab.metrics.scores import MEASURES, measures, resampling_groups
from crowdlab.review.places import list_votes
from crowdlab.storage.files import PathLike
from crowdlab.workers import WorkerAnalysis

_STEPS = (1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100)
_GAIN = ("gain", "gain_low", "gain_high")
_MOST_LEFT_OUT = 10  # that a text is scored against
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
    """What `model`'s method gains as each text keeps more random `judgments`.

    `gain` is the rise in F1 from the row before, and `f1` is against the gold. Each has a 95%
    interval, from resampling documents. Without gold nothing can tell how right the answer is, so
    the scores are NaN. The gain is then against the annotators whom the row left out, and the rows
    end where there are none.
    """
    if repeats < 1:
        raise InputError(f"repeats is {repeats}. Give 1 or more.")
    has_gold, match = use_gold and bool(corpus.gold), match or usual_match(corpus)
    sizes = np.array([len(unit.judgments) for unit in corpus if unit.judgments])
    # A limit that few texts reach would only repeat the last row.
    limits = [limit for limit in _STEPS if (sizes > limit).mean() > 0.1]
    limits += [sizes.max()] if has_gold or not limits else []
    rows, before = [], list[Consensus]()
    for done, limit in enumerate(limits):
        seeds = range(seed, seed + repeats) if limit < sizes.max() else [seed]
        answers = [model.clone().fit_predict(thin(corpus, limit, each)) for each in seeds]
        steps = zip(cycle(answers), before or answers)
        totals = np.sum([_totals(corpus, step, has_gold, match) for step in steps], axis=0)
        row = {"judgments": limit, "mean_judgments": np.minimum(sizes, limit).mean()}
        scores, draws = measures(totals.sum(axis=0)), measures(resample(totals, RESAMPLES, seed))
        if has_gold:
            row |= zip(
                (*MEASURES, "low", "high"), (*scores[0], *bounds(draws[:, 0, 2])), strict=True
            )
        if before:
            gain = np.append(scores[0, 2] - scores[1, 2], bounds(draws[:, 0, 2] - draws[:, 1, 2]))
            # Texts that have no further judgment gain nothing, and have nobody left out.
            reach = 1 if has_gold else (sizes > limits[done - 1]).mean()
            row |= zip(_GAIN, reach * gain, strict=True)
        rows.append(row)
        before = answers
        if progress:
            progress(done + 1, len(limits))
    columns = ["judgments", "mean_judgments", *MEASURES, "low", "high", *_GAIN]
    curve = pd.DataFrame(rows, columns=columns)
    curve.attrs = {"against": "gold" if has_gold else "the annotators left out", "match": match}
    return curve


def _totals(
    corpus: Corpus, answers: Sequence[Consensus], has_gold: bool, match: Match
) -> np.ndarray:
    """[document, answer, what `measures` takes], against the gold or those whom the first lacks."""
    positions, right = [], []
    for position, (unit, thinned) in enumerate(zip(corpus, answers[0].corpus, strict=True)):
        kept = {each.worker for each in thinned.judgments}
        others = [each for each in unit.judgments if each.worker not in kept][:_MOST_LEFT_OUT]
        for each in filter(None, [unit.gold] if has_gold else others):
            positions.append(position)
            right.append(each.spans)
    texts = [corpus.units[position].text for position in positions]
    scored = [position for position, unit in enumerate(corpus) if unit.gold or not has_gold]
    documents = np.zeros(len(corpus), np.int64)
    documents[scored] = resampling_groups(corpus.document_numbers[scored])

    def totals(answer: Consensus) -> np.ndarray:
        sides = match_spans(texts, [answer.spans[p] for p in positions], right, match)
        return np.hstack([side.totals(documents[positions], documents.max() + 1) for side in sides])

    return np.stack([*map(totals, answers)], axis=1)


def thin(corpus: Corpus, limit: int, seed: int = 0) -> Corpus:
    """At most `limit` judgments a unit. Workers are drawn by document, as they are hired."""
    random = np.random.default_rng(seed)
    lots: dict[tuple[int, str], float] = {}
    is_kept: list[bool] = []
    for unit, document in zip(corpus, corpus.document_numbers.tolist(), strict=True):
        draws = [lots.setdefault((document, j.worker), random.random()) for j in unit.judgments]
        is_kept += (np.argsort(draws).argsort() < limit).tolist()
    return corpus.with_judgments(np.array(is_kept, bool))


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
    they have. `known` ones need none, nor do those that everyone who saw them refused.
    `expected_f1` is a cautious estimate of the worker's F1 on the labels in doubt. Flagged spammers
    and copiers are passed over, and so is whoever skipped or rejected the text. `per_worker` caps
    the load.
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
    report = corpus.report or LoadReport(corpus.name)
    settled = {
        *(known or ()),
        *(u.id for u in corpus if u.id in report.refused and not u.judgments),
    }
    wanted = [p for p in order if need[p] > 0 and corpus[p].id not in settled][:limit]

    load, rows = Counter[str](), []
    for position in wanted:
        unit = corpus.units[position]
        weights = doubts[doubts["position"] == position].groupby("label")["doubt"].sum()
        weights = weights.reindex(skill.columns, fill_value=0) + 1e-9
        busy = [name for name, count in load.items() if count == per_worker]
        seen = [*(each.worker for each in unit.judgments), *report.declined.get(unit.id, ())]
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
