"""Are these annotators good enough? Each one, and each group's consensus, against the experts."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError, counted
from crowdlab.core.records import GOLD, Known
from crowdlab.core.registry import DEFAULT_METHOD
from crowdlab.metrics.alt_test import FEWEST_UNITS, Duel, alt_test
from crowdlab.metrics.bootstrap import cautious_intervals
from crowdlab.metrics.matching import Match, usual_match
from crowdlab.metrics.scores import measures
from crowdlab.workers import guideline
from crowdlab.workers.candidates import Candidate, Work, find_candidates, groups_and_costs
from crowdlab.workers.reference import TOTALS, Reference
from crowdlab.workers.savings import TOLERANCE, Savings, find_savings

EXPERTS = "the experts"
"""The name of the row that has the experts' agreement with each other."""
_MARGIN_TO_EXPERTS, _MARGIN_TO_OTHERS = 0.2, 0.1
_LOW_AGREEMENT = 0.5
_NEARLY_ALL = 0.8
_MOST_ERRORS = 8
_COLUMNS = "kind group units precision recall f1 low high experts_f1 cost"


class Assessment:
    """Scores everyone against the group `experts`, or else against the gold and the `sample`,
    which has more right answers by id.

    `groups` and `costs` are as in `crowdlab.read`, and default to those that it was given. An F1
    pools the comparisons with each expert, so it is on the scale of the experts' own agreement.
    An invented quote counts as a wrong span, and a broken reply as an answer without spans.

    - `table`: the experts' agreement, then a row for each candidate, the best first. `low` and
      `high` bound its F1, and `experts_f1` is the experts' agreement on the same texts.
    - `verdicts`: a sentence for each candidate, by the alternative annotator test
    - `tests`: for each candidate, that test's row for each person
    - `savings`, `shared_errors`, `examples` and `versions`: what to change about the models

    >>> import crowdlab
    >>> found = Assessment(crowdlab.read("sample"), groups="experts=w0[1-4]")
    >>> found.table.loc[["the experts", "w11"], "f1"].gt(0.5).tolist()  # w11 marks at random
    [True, False]
    """

    def __init__(
        self,
        corpus: Corpus,
        groups: Any = None,
        costs: Any = None,
        *,
        margin: float | None = None,
        match: Match | None = None,
        method: str = DEFAULT_METHOD,
        sample: Known | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        for what, share, usual in (("margin", margin, 0.15), ("tolerance", tolerance, TOLERANCE)):
            if share is not None and not 0 <= share < 1:
                raise InputError(
                    f"The {what} is {share}. Give a share from 0 to 1, such as {usual}."
                )
        self.corpus, self.match = corpus, match or usual_match(corpus)
        self.method, self.tolerance = method, tolerance
        self.groups, self.costs = groups_and_costs(corpus, groups, costs)
        self._candidates = find_candidates(corpus, self.groups, self.costs, sample or {}, method)
        self.experts = [name for name, each in self._candidates.items() if each.kind == "expert"]
        usual = _MARGIN_TO_EXPERTS if len(self.experts) > 1 else _MARGIN_TO_OTHERS
        self.margin = usual if margin is None else margin
        works = {name: each.answers for name, each in self._candidates.items()}
        self._reference = Reference(corpus, {e: works[e] for e in self.experts}, self.match)
        self._compared = self._compare(works)
        duels, self._shared = self._find_duels()
        tested, no_test = [n for n in works if n not in self.experts], alt_test({}, self.margin)
        self.tests = {n: alt_test(duels[n], self.margin) if n in duels else no_test for n in tested}
        self.table = self._table()

    @property
    def against(self) -> str:
        """What the scores are measured against, and how far that can be trusted."""
        if len(self.experts) == 1:
            one = "the gold" if self.experts == [GOLD] else f"the one expert, {self.experts[0]}"
            return f"Scored against {one}, so the experts' own agreement is unknown."
        said = f"Scored against each of {len(self.experts)} experts"
        f1, low, high = self.table.loc[EXPERTS, ["f1", "low", "high"]]
        if np.isnan(f1):
            return f"{said}, who share no text that holds a span."
        said += f", who agree with each other at an F1 of {f1:.1%} ({low:.1%} to {high:.1%})."
        if f1 < _LOW_AGREEMENT:
            said += " That is so low that passing the test says little."
        elif len(self.experts) == 2:
            said += " The test is more reliable with three."
        return said

    @cached_property
    def _models(self) -> dict[str, Candidate]:
        """Those who are not known to be people, and did nearly all of their checked texts."""
        done = {
            name: self._reference.checked.keys() & each.answers.keys()
            for name, each in self._candidates.items()
            if each.kind == "annotator" and not each.is_person
        }
        least = max(1, _NEARLY_ALL * len(set().union(*done.values())))
        return {name: self._candidates[name] for name, own in done.items() if len(own) >= least}

    @cached_property
    def savings(self) -> Savings | None:
        """Which of the models to keep, if there are several."""
        if len(self._models) < 2:
            return None
        return find_savings(self._reference, self._models, self.tolerance, self.method)

    @cached_property
    def shared_errors(self) -> pd.DataFrame:
        """The kinds of error that most of the models make in the same places."""
        return guideline.shared_errors(self._reference, self._shared_places)

    @cached_property
    def examples(self) -> str:
        """Checked sentences that teach the `shared_errors`, as TOML to add to the schema file."""
        return guideline.schema_examples(self._reference, self._shared_places)

    @cached_property
    def versions(self) -> pd.DataFrame:
        """What each version of the guideline gained, for the annotators named MODEL@VERSION."""
        return guideline.compare_versions(self._reference, self._candidates, self.method)

    @cached_property
    def verdicts(self) -> dict[str, str]:
        ranked = (name for name in self.table.index if name in self.tests)
        return {name: self._verdict(name) + self._faults(name) for name in ranked}

    def __repr__(self) -> str:
        shown = self.table[[*["group"] * bool(self.groups), "units", "f1", "low", "high"]]
        parts = [
            self.against,
            _plain(shown.join(self.table[["experts_f1", "cost"]]).dropna(axis=1, how="all")),
            "\n".join(self.summary()),
        ]
        if self.savings:
            subsets = self.savings.table[["saves", "f1", "gap", "low", "high", "enough"]]
            parts.append(f"Each subset against all together:\n{_plain(subsets)}")
        if len(self.versions):
            parts.append(f"Versions of the guideline:\n{_plain(self.versions)}")
        if len(self.shared_errors):
            errors = self.shared_errors[:_MOST_ERRORS].drop(columns=["id", "example"])
            parts.append(f"Errors that most of them share:\n{errors.to_string(index=False)}")
        if self.examples:
            parts.append(f"# Examples to add to the schema file:\n{self.examples.rstrip()}")
        return "\n\n".join(parts)

    def summary(self) -> list[str]:
        """The best annotator, which models to keep, what each version of the guideline changed,
        and the verdicts. Of the candidates that lack data for one, the first is given."""
        if not self.verdicts:
            return [
                "Everyone counts as an expert, so there is nobody to test. Name just the experts, "
                "as in --groups experts=ana,ben."
            ]
        scored = self.table[self.table["kind"] == "annotator"].dropna(subset="f1")
        lines = []
        if len(scored) > 1:
            best = scored.iloc[0]
            lines.append(f"The best candidate is {best.name}, with an F1 of {best['f1']:.1%}.")
        lines += [self.savings.advice] if self.savings else []
        lines += guideline.describe_versions(self.versions)
        lines += [verdict for name, verdict in self.verdicts.items() if len(self.tests[name]) > 1]
        lacking = [name for name in self.verdicts if len(self.tests[name]) < 2]
        if self.savings:  # its advice is the verdict where there are no people to compare with
            lacking = [name for name in lacking if name in self._shared]
        if lacking:
            more = f" Nor is there one on {counted(len(lacking) - 1, 'other candidates')}."
            lines.append(self.verdicts[lacking[0]] + more * (len(lacking) > 1))
        return lines

    @cached_property
    def _shared_places(self) -> pd.DataFrame:
        return guideline.shared_places(self._reference, self._models)

    def _compare(self, works: dict[str, Work]) -> pd.DataFrame:
        compared = self._reference.compare(works)
        places = zip(compared["name"].tolist(), compared["position"].tolist(), strict=True)
        compared["spans"] += [self._candidates[name].invented.get(p, 0) for name, p in places]
        return compared.assign(f1=measures(compared[TOTALS].to_numpy())[:, 2])

    def _find_duels(self) -> tuple[dict[str, dict[str, Duel]], dict[str, int]]:
        """Each candidate's duels that are long enough to test, and for those with two rivals the
        texts of the second longest.

        The rivals are the experts; with one expert, the people of other groups, since to be as good
        as another model proves nothing. A text in which nobody marked anything is left out. Its tie
        would let a silent candidate pass wherever spans are rare.
        """
        everyone, rows = self._candidates, self._compared[["name", "position", "expert", "f1"]]
        groups = defaultdict(list)
        for name in everyone.keys() - self.experts:
            groups[everyone[name].group.lower()].append(name)
        duels: dict[str, dict[str, Duel]] = defaultdict(dict)
        shared: dict[str, int] = {}
        for group, members in groups.items():
            people = [n for n, e in everyone.items() if e.is_person and e.group.lower() != group]
            rivals = self.experts if len(self.experts) > 1 else people
            theirs = rows[rows["name"].isin(rivals)].set_index(["name", "position"])
            broken = [(name, position) for name in rivals for position in everyone[name].broken]
            theirs = theirs[~theirs.index.isin(broken)].reset_index(names=["rival", "position"])
            both = rows[rows["name"].isin(members)].merge(theirs, on=["position", "expert"])
            scores = both[["f1_x", "f1_y"]]
            scores = scores.fillna(1).assign(marked=scores.notna().any(axis=1))
            by_text = scores.groupby([both["name"], both["rival"], both["position"]]).mean()
            by_text = by_text[by_text["marked"] > 0].reset_index()
            pairs = by_text.groupby(["name", "rival"])
            if len(rivals) > 1:
                second = pairs.size().sort_values(ascending=False).groupby("name").nth(1)
                shared |= dict.fromkeys(members, 0) | second.droplevel("rival").to_dict()
            enough = by_text[pairs["position"].transform("size") >= FEWEST_UNITS]
            for (name, rival), own in enough.groupby(["name", "rival"]):
                documents = self.corpus.document_numbers[own["position"]]
                duels[name][rival] = Duel(own["f1_x"].to_numpy(), own["f1_y"].to_numpy(), documents)
        return duels, shared

    def _table(self) -> pd.DataFrame:
        positions, totals = self._compared["position"].to_numpy(), self._compared[TOTALS].to_numpy()
        rows_of = self._compared.groupby("name").indices
        of_experts = np.flatnonzero(self._compared["name"].isin(self.experts))
        among_experts = np.zeros((len(self.corpus), len(TOTALS)))
        np.add.at(among_experts, positions[of_experts], totals[of_experts])

        def row(candidate: Candidate, own: np.ndarray, test: Any = ()) -> dict[str, Any]:
            texts, text = np.unique(positions[own], return_inverse=True)
            by_text = np.zeros((len(texts), len(TOTALS)))
            # Each span is counted once for each expert, but is only one piece of evidence.
            np.add.at(by_text, text, totals[own] * len(texts) / max(len(own), 1))
            scores = cautious_intervals(by_text, self.corpus.document_numbers[texts])
            figures = (
                len(texts),
                *scores[:2, 0],
                *scores[2],
                measures(among_experts[texts].sum(0))[2],
            )
            cells = candidate.kind, candidate.group, *figures, candidate.cost
            found = dict(zip(_COLUMNS.split(), cells, strict=True)) | {"passed": None}
            if len(test) > 1:
                advantage, rate = test["advantage"].mean(), test["won"].mean()
                found |= {"advantage": advantage, "winning_rate": rate, "passed": bool(rate >= 0.5)}
            return found

        everyone = {
            name: row(each, rows_of.get(name, of_experts[:0]), self.tests.get(name, ()))
            for name, each in self._candidates.items()
        }
        ranked = sorted(self.tests, key=lambda name: -np.nan_to_num(everyone[name]["f1"], nan=-1))
        rows = {name: everyone[name] for name in ranked}
        if len(self.experts) > 1:
            cost = sum(self._candidates[name].cost for name in self.experts) / len(self.experts)
            together = row(Candidate("experts", "", {}, cost), of_experts) | {"experts_f1": np.nan}
            rows = {EXPERTS: together} | rows | {name: everyone[name] for name in self.experts}
        columns = [*_COLUMNS.split(), "advantage", "winning_rate"]
        table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="annotator"), columns)
        return table.assign(passed=np.array([each["passed"] for each in rows.values()], object))

    def _verdict(self, name: str) -> str:
        test, several = self.tests[name], len(self.experts) > 1
        people = "experts" if several else "other annotators"
        if not self.table.at[name, "units"]:
            return f"There is no verdict yet on {name}, who did none of the checked texts."
        opening = f"There is no verdict yet on {name}: the test needs"
        if self.savings and name in self._models:
            advice = "Keep" if name in self.savings.keep else "You can do without"
            opening = f"{advice} {name}. The test of whether it can replace a person needs"
        if name not in self._shared:
            return (
                f"{opening} a second expert's answers to the same texts, "
                "or those of two other people to compare with, as in --groups people=ana,ben."
            )
        if len(test) < 2:
            return (
                f"{opening} {FEWEST_UNITS} texts with spans that it shares with each of two "
                f"{people}, which is {counted(FEWEST_UNITS - self._shared[name], 'more texts')}."
            )
        subject = name if name in self.corpus.workers else name[0].upper() + name[1:]
        outcome = "can" if self.table.at[name, "passed"] else "has not shown that it can"
        return (
            f"{subject} {outcome} replace the {people}: within a margin of {self.margin:g} it "
            f"proved as good as {test['won'].sum()} of {len(test)}, and the test asks for half."
        )

    def _faults(self, name: str) -> str:
        candidate = self._candidates[name]
        counts = {
            "invented quotes": sum(candidate.invented.values()),
            "broken answers": len(candidate.broken),
        }
        faults = " and ".join(counted(count, what) for what, count in counts.items() if count)
        return f" It is scored with {faults}." if faults else ""


def _plain(table: pd.DataFrame) -> str:
    """For a terminal, with scores and shares as percentages."""
    styles = dict.fromkeys(table.select_dtypes(float), "{:.1%}".format) | {"cost": "{:,.4g}".format}
    table = table.rename(columns={"units": "texts"})
    return table.to_string(formatters=styles, na_rep="", index_names=False)


def assess(corpus: Corpus, groups: Any = None, costs: Any = None, **options: Any) -> Assessment:
    """The `Assessment` of a corpus, with any of its options."""
    return Assessment(corpus, groups, costs, **options)
