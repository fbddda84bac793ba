"""`crowdlab train`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from crowdlab.cli.data import OUT, Data
from crowdlab.cli.guard import Input, OwnFolder
from crowdlab.cli.method import one_of, require_gold
from crowdlab.core import registry

if TYPE_CHECKING:
    from crowdlab.neural.data import Step

log = logging.getLogger(__name__)


def run(
    data: Data = Data(),
    *,
    output: Annotated[OwnFolder, OUT],
    tagger: Annotated[
        str, one_of(registry.TAGGERS, "The tagger, by default lstm-crowd")
    ] = registry.DEFAULT_TAGGER,
    consensus: Annotated[str | None, Parameter(metavar="NAME")] = None,
    use_gold: bool = False,
    validation: Annotated[Input | None, Parameter(metavar="INPUT")] = None,
    set: Annotated[list[Input] | None, Parameter(metavar="NAME=VALUE")] = None,
) -> None:
    """
    Args:
        consensus: Learn from this method's consensus, or from gold, and not from each judgment.
        use_gold: Learn the gold answer of the texts that have one, and the crowd's for the rest.
        validation: Other texts with gold, to stop early on (default: held-out judgments).
        set: A setting of the tagger, such as seed=1, epochs=10 or vectors=glove.txt.
    """
    from crowdlab.core.settings import parse_settings
    from crowdlab.io.reading import read
    from crowdlab.taggers.base import train

    kind = registry.find(tagger, registry.TAGGERS)
    model = kind(**parse_settings(kind, set or ()))
    corpus = data.read(annotations=consensus != "gold")
    known = require_gold(corpus) if use_gold else {}
    reviewed = data.snapshot.for_training(method=consensus)[1] if data.workspace else {}
    with _progress_bar() as progress:
        train(
            model,
            corpus,
            output,
            consensus=consensus,
            known=known | dict(reviewed),
            validation=read(validation) if validation else None,
            progress=progress,
        )
    log.info(f"Saved the {model.name} tagger for {', '.join(model.labels_)} in {output}.")


@contextmanager
def _progress_bar() -> Iterator[Callable[["Step"], None]]:
    """A line for each epoch, or for every tenth of many, and on a terminal a bar beneath."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    style = "{bar:30} epoch {n:.1f} of at most {total_fmt} [{elapsed}]"
    with (
        tqdm(bar_format=style, disable=None, leave=False, delay=1, miniters=0) as bar,
        logging_redirect_tqdm([logging.getLogger("crowdlab")]),
    ):

        def show(step: "Step") -> None:
            bar.total = step.epochs
            bar.update(step.epoch - bar.n)
            if step.ends_epoch and (
                step.validation_loss or step.epochs <= 50 or step.epoch % 10 == 0
            ):
                log.info(step)

        yield show
