"""`crowdlab audit`."""

import logging

import crowdlab
from crowdlab.cli.data import Data, Target
from crowdlab.core.errors import counted
from crowdlab.io.blank import blank, how_to_say_nothing
from crowdlab.io.writing import writer_for

log = logging.getLogger(__name__)


def run(data: Data = Data(), *, target: Target, spans: int = 100, seed: int = 0) -> None:
    """
    Args:
        spans: About how many spans the sample holds (default: 100).
        seed: The same seed draws the same texts.
    """
    corpus = data.read(annotations=False)
    sample = crowdlab.audit(corpus, spans, seed)
    target.write(blank(sample))
    nothing = how_to_say_nothing(writer_for(target.output, target.to).name)
    if not corpus.workers:
        log.info(
            "Nobody has marked these texts, so the sample's size is a guess. Stop at about "
            f"{spans} spans. If it has fewer, draw more with --spans: that sample begins with this."
        )
    log.info(
        f"Wrote {counted(len(sample), 'random texts')} to {target.output}. Mark every span in each "
        f"of them, from the top; if one has none, {nothing}. Then run `crowdlab aggregate` with "
        f"`--gold {target.output} --use-gold`."
    )
