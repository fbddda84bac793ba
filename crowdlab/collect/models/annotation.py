"""`crowdlab.annotate`: from texts and a schema to each model's answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from typing import Any

from crowdlab.collect.models.answers import annotated
from crowdlab.collect.models.asking import Asking, Budget
from crowdlab.collect.models.examples import given_away, read_examples
from crowdlab.collect.models.options import Options
from crowdlab.collect.models.prompt import Prompt
from crowdlab.collect.models.replies import DEFAULT_NAME, Replies
from crowdlab.collect.models.service import Request, Service
from crowdlab.collect.schema import Schema
from crowdlab.collect.units import cuts
from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.groups import parse_prices
from crowdlab.core.records import BROKEN, EXAMPLE, Unit
from crowdlab.core.report import LoadReport
from crowdlab.core.sampling import shuffled
from crowdlab.io.reading import read
from crowdlab.storage.files import PathLike


def annotate(
    texts: Any,
    schema: Schema | PathLike,
    models: str | Sequence[str],
    *,
    examples: Any = None,
    prices: Any = None,
    settings: Mapping[str, Any] | None = None,
    replies: PathLike = DEFAULT_NAME,
    tell: Callable[[str], object] = print,
    transport: Any = None,
    **options: Any,
) -> Corpus:
    """The texts, with each model's answers in place of any others. `report` lists the failures.

    `texts` and `examples` are anything that `read` takes. `prices` are those of a million input and
    output tokens, as in {"gpt*": (0.4, 1.6)}. `settings` are further fields of each request, and
    `transport` is an HTTPX transport to send it through. `tell` gets the estimate and the cost.
    `options` are the command's other flags, such as `base_url`, `key_env` and `budget`.
    """
    chosen, names = Options(**options), [models] if isinstance(models, str) else [*models]
    if not (names and all(names)):
        raise InputError("Name one or more models with --model.")
    budget = Budget(parse_prices(prices, names), chosen.budget)
    schema = schema if isinstance(schema, Schema) else Schema.load(schema)
    shown = [*schema.examples, *(() if examples is None else read_examples(examples, schema))]
    corpus, prompt = read(texts), Prompt(schema, shown)
    known, report = given_away(corpus, shown), LoadReport(corpus.name)
    units = [_bare(unit, unit.id in known) for unit in corpus]

    with closing(Service(chosen, settings or {}, transport)) as service, Replies(replies) as store:
        requests: dict[str, dict[str, dict[int, Request]]] = {}  # by text, model and offset
        # In the order of `audit`, so that a run which stops early has done a random sample.
        for unit in (units[at] for at in shuffled(corpus) if units[at].id not in known):
            pieces = _pieces(unit, math.inf if schema.text_labels else chosen.min_tokens)
            asked = {start: prompt.request(text, unit.context) for start, text in pieces.items()}
            requests[unit.id] = {
                model: {start: service.request(model, each) for start, each in asked.items()}
                for model in names
            }
        every = (r for own in requests.values() for each in own.values() for r in each.values())
        asking = Asking(every, service, store, prompt, budget, chosen.retry_failed)
        tell(asking.estimate())
        if not chosen.dry_run:
            asking.run(chosen.concurrency)

    units = [annotated(unit, requests.get(unit.id, {}), asking, report) for unit in units]
    if budget.prices:
        tell(f"The stored replies have cost {budget.spent:,.4f}.")
    if known:
        what = "Texts that the examples give away were not asked about, and count in no score."
        report.note("left out", what, repr(min(known)), count=len(known))
    if schema.links:
        report.note("check", "Models are not asked for the schema's links.", schema.links[0].label)
    answered = Corpus(units, name=corpus.name, report=report)
    report.counts = answered.counts()
    return answered


def _bare(unit: Unit, is_example: bool) -> Unit:
    meta = {key: value for key, value in (unit.meta or {}).items() if key not in (BROKEN, EXAMPLE)}
    return replace(unit, judgments=(), meta=meta | ({EXAMPLE: True} if is_example else {}) or None)


def _pieces(unit: Unit, min_tokens: float) -> dict[int, str]:
    """The pieces of a text, by their offsets. The gold has no say in where it is cut."""
    bare = Corpus([replace(unit, gold=None)]) if len(unit.text) >= 2 * min_tokens else None
    edges = cuts(bare[0], bare.tokens[0], int(min_tokens)) if bare else [0, len(unit.text)]
    return {a: unit.text[a:b] for a, b in pairwise(edges) if unit.text[a:b].strip()}
