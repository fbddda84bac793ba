"""`crowdlab annotate`."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import crowdlab
from crowdlab.cli.data import Data, Target
from crowdlab.cli.guard import Input
from crowdlab.collect.models.options import Options
from crowdlab.collect.models.replies import DEFAULT_NAME
from crowdlab.core.errors import InputError, counted
from crowdlab.io.replacing import check_replaceable
from crowdlab.storage.files import is_stream

log = logging.getLogger(__name__)


def run(
    data: Data = Data(),
    *,
    target: Target,
    schema: Annotated[Input, Parameter(metavar="FILE")],
    model: Annotated[list[str], Parameter(metavar="NAME")],
    examples: Annotated[Input | None, Parameter(metavar="PATH")] = None,
    prices: Annotated[list[str] | None, Parameter(metavar="MODEL=INPUT/OUTPUT,…")] = None,
    replies: Annotated[str | None, Parameter(metavar="FILE")] = None,
    set: Annotated[list[str] | None, Parameter(metavar="NAME=VALUE")] = None,
    options: Annotated[Options, Parameter(name="*")] = Options(),
) -> None:
    """
    Args:
        schema: The guideline. `crowdlab collect schema` prints a file to start from.
        model: A model to ask. Repeat it for each.
        examples: Checked texts to show the models. They then count in no score.
        prices: What a million tokens cost, such as gpt*=0.40/1.60.
        replies: The store of replies (default: crowdlab-replies.sqlite beside the output).
        set: A further field of each request, such as temperature=0. null removes one.
    """
    output = Path(target.output).expanduser()
    store = Path(replies or (Path() if is_stream(output) else output.parent) / DEFAULT_NAME)
    if store.expanduser().resolve() == output.resolve():
        raise InputError(f"{target.output} is named for two outputs. Give each a name of its own.")
    if output.is_file() and not (target.force or options.dry_run):
        check_replaceable(output, judgments=True)  # before any money is spent
    answers = crowdlab.annotate(
        data.read(annotations=False),
        schema,
        model,
        examples=examples,
        prices=prices,
        settings=dict(map(_setting, set or ())),
        replies=store,
        tell=log.info,
        **vars(options),
    )
    if options.dry_run:
        return
    for note in answers.report.notes:
        log.info("%s", note)
    if not (count := answers.report.counts["judgments"]):
        raise InputError(f"There is no answer to write to {target.output}, for the reasons above.")
    target.write(answers)
    log.info(f"Wrote {counted(count, 'answers')} on {counted(len(answers), 'texts')} to {output}.")


def _setting(pair: str) -> tuple[str, Any]:
    name, equals, value = pair.partition("=")
    if not (name and equals):
        raise InputError(f"--set: {pair!r} is not NAME=VALUE. Write it as in temperature=0.")
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value
