"""The last look at a corpus that was read, for what cannot be what the user meant."""

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.io import limits
from crowdlab.io.report import LoadReport, excerpt
from crowdlab.io.values import folded


def describe(corpus: Corpus, report: LoadReport) -> None:
    """Put the corpus's final counts in its report."""
    links = sum(len(each.links) for unit in corpus for each in unit.judgments)
    report.counts = corpus.counts() | {"links": links}
    unjudged, alone = ([u.id for u in corpus if len(u.judgments) == n] for n in (0, 1))
    if 0 < len(unjudged) < len(corpus):
        what = "Some texts are without any judgment."
        report.note("check", what, repr(unjudged[0]), count=len(unjudged))
    if alone and len(corpus.workers) > 1:
        what = "Some texts have only one annotator, so they have nothing to compare with."
        report.note("check", what, repr(alone[0]), count=len(alone))


def check_names(corpus: Corpus, report: LoadReport) -> None:
    labels = set(corpus.labels).union(s.label for spans in corpus.gold.values() for s in spans)
    if len(labels) > limits.LABELS:
        raise InputError(
            f"there are {len(labels):,} different labels, such as {excerpt(min(labels))}, and the "
            f"limit is {limits.LABELS:,}. Is the right field the label? See --columns and --layer."
        )
    for kind, names in (("label", sorted(labels)), ("worker", corpus.workers)):
        spellings: dict[str, str] = {}
        for name in names:
            if (other := spellings.setdefault(folded(name), name)) != name:
                what = f"Some {kind}s are spelled almost alike. --{kind}-names joins them."
                report.note("check", what, f"{other!r} and {name!r}")
