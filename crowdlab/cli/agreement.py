"""`crowdlab agreement`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from crowdlab import io
from crowdlab.cli.data import Data, Force
from crowdlab.cli.guard import Output
from crowdlab.core.errors import InputError

_MOST_PROBLEMS = 5


def run(
    data: Data = Data(),
    *,
    output: Annotated[Output | None, Parameter(alias="-o", metavar="TABLE")] = None,
    force: Force = False,
    by: Literal["question", "worker", "round", "problem"] = "question",
    order: Annotated[list[str] | None, Parameter(metavar="NAME=LOWEST,…,HIGHEST")] = None,
    exact: bool = False,
) -> None:
    """
    Args:
        output: Also write the table: as LaTeX if the name ends in .tex, and otherwise as CSV.
        by: With worker, give each worker's accuracy on each question; with round, the agreement and
            the causes of disagreement in each round and group; with problem, the gaps in the
            guideline and each person's habits.
        order: The order of an attribute's values, so that a near miss counts for less.
        exact: Compare the attributes only of spans that have the same edges and label.
    """
    from crowdlab import metrics
    from crowdlab.metrics.diagnosis import explain

    scales = [each.partition("=") for each in order or ()]
    if bad := [name for name, equals, _ in scales if not equals]:
        raise InputError(f"--order: {bad[0]!r} has no =. Write NAME=LOWEST,…,HIGHEST")
    orders = {name: [*map(str.strip, values.split(","))] for name, _, values in scales}
    corpus = data.read()
    diagnosis = metrics.Diagnosis(corpus)
    table = {
        "question": lambda: metrics.Agreement(corpus).summary(orders, exact),
        "worker": lambda: metrics.question_scores(corpus),
        "round": lambda: diagnosis.progress,
        "problem": lambda: diagnosis.problems.fillna(
            dict.fromkeys(("worker", "label", "given"), "")
        ),
    }[by]()
    if output:
        io.write_table(table.round(4), output, force=force)
    shown = table.drop(columns=["finding", "phrases", "example"], errors="ignore")
    print(shown.to_string(index=False, float_format="{:.2f}".format, na_rep="undefined"))
    if by == "question":
        habits = diagnosis.habits.drop_duplicates("worker").head(_MOST_PROBLEMS)
        lines = [*diagnosis.summary(), *explain(diagnosis.gaps.head(_MOST_PROBLEMS))]
        lines += map("{}: {}".format, habits["worker"], explain(habits))
        print("", *lines, sep="\n")
