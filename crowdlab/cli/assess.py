"""`crowdlab assess`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from crowdlab import io
from crowdlab.cli.data import Data, Force
from crowdlab.cli.guard import Output
from crowdlab.cli.method import METHOD
from crowdlab.core.registry import DEFAULT_METHOD


def run(
    data: Data = Data(),
    *,
    output: Annotated[Output | None, Parameter(alias="-o", metavar="TABLE")] = None,
    force: Force = False,
    margin: float | None = None,
    tolerance: float = 0.02,
    match: Literal["exact", "overlap", "relaxed"] | None = None,
    method: Annotated[str, METHOD] = DEFAULT_METHOD,
) -> None:
    """
    Args:
        output: Also write the table, as CSV.
        margin: How much worse a cheaper annotator may be: 0.2 than experts (the default), 0.15
            than trained annotators, 0.1 than a crowd (the default with one expert).
        tolerance: How much F1 you would give up to pay for fewer models.
        match: What counts as the same span (default: exact, or relaxed for long spans).
    """
    from crowdlab.workers import Assessment

    corpus, sample = data.read(), data.snapshot.sample if data.workspace else None
    if data.workspace and margin is None:
        margin = data.snapshot.project.margin
    found = Assessment(
        corpus, margin=margin, match=match, method=method, sample=sample, tolerance=tolerance
    )
    if output:
        io.write_table(found.table.assign(verdict=found.verdicts), output, force=force)
    print(found)
