"""One sentence with two names, and the layouts of it that the tests of misreads share."""

from exports import as_csv

TEXT = "Mirel Ossin saw Tarnby"
PER, LOC = (0, 11, "PER"), (16, 22, "LOC")
BOTH = [("Mirel Ossin", "PER"), ("Tarnby", "LOC")]
TAGGED = list(zip(TEXT.split(), ["B-PER", "I-PER", "O", "B-LOC"], strict=True))


def lines(pattern):
    return "".join(pattern.format(n=n, w=w, t=t) for n, (w, t) in enumerate(TAGGED, 1))


def tasks(who, *spans, count=3):
    return [(str(n), f"{TEXT} {n}", {who: list(spans)}) for n in range(count)]


def table(*rows, more="id"):
    return as_csv(
        [[more, "text", "worker", "start", "end", "label"], *([k, TEXT, w, *s] for k, w, s in rows)]
    )
