"""Reading annotation tools' exports, and writing a corpus or a consensus back."""

from crowdlab.consensus import Consensus
from crowdlab.corpus import Corpus
from crowdlab.files import PathLike, staged
from crowdlab.io.lines import answer_line, iter_units, unit_line
from crowdlab.io.report import LoadReport

__all__ = ["WRITERS", "LoadReport", "answer_line", "iter_units", "unit_line", "write"]

WRITERS = ("jsonl",)


def write(result: Consensus | Corpus, path: PathLike, to: str | None = None) -> None:
    with staged(path) as place, place.open("wb") as out:
        if isinstance(result, Corpus):
            out.writelines(map(unit_line, result))
        else:
            out.writelines(answer_line(*pair) for pair in result)
