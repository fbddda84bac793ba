"""The arguments that every command shares: what to read, how, and where to write."""

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

from crowdlab.cli.guard import protect
from crowdlab.cli.project import add_workspace_arguments, open_project
from crowdlab.core.errors import InputError

if TYPE_CHECKING:
    from crowdlab.core.corpus import Corpus

log = logging.getLogger(__name__)


def _names(given: str) -> list[str]:
    return [name.strip() for name in given.split(",")]


def _pairs(given: str) -> list[tuple[str, str]]:
    pairs = [pair.partition("=") for pair in _names(given)]
    if not all(old and equals for old, equals, _ in pairs):
        raise ArgumentTypeError(f"write {given!r} as A=B, or as A=B,C=D")
    return [(old.strip(), new.strip()) for old, _, new in pairs]


_REPEATED = {"action": "append"}
_PAIRS = {"action": "extend", "type": _pairs}

# Each flag with its keyword of `crowdlab.read`, which checks the values.
_OPTIONS: list[tuple[str, str, str, dict[str, Any], str]] = [
    ("--format", "format", "NAME", {}, "jsonl, label-studio, doccano, prodigy, brat, inception, "
     "webanno, uima, bioc, standoff, argilla, mturk, sagemaker, conll, huggingface, spacy, table, "
     "quotes, inline or text"),
    ("--gold", "gold", "PATH", _REPEATED, "add a gold layer from a file in any of these formats"),
    ("--gold-worker", "gold_worker", "NAME", {}, "read this annotator as gold, not as a vote"),
    ("--offsets", "offsets", "HOW", {}, "how offsets are counted: code-points, utf-16, lf, crlf, "
     "utf-16-lf, utf-8, composed, inclusive, from-1 or from-1-inclusive"),
    ("--workers-from", "workers_from", "WHAT", {}, "what names a person: ids, file or folder"),
    ("--match-by", "match_by", "WHAT", {}, "what makes two records one unit: id or text"),
    ("--keep", "keep", "KINDS", {"action": "extend", "type": _names}, "read as votes: draft, "
     "skipped, rejected, unfinished, idle, gold; leave as they are: whitespace, unlabelled, "
     "spellings"),
    ("--drop-worker", "drop_workers", "NAME", _REPEATED, "leave this worker out"),
    ("--empty", "empty", "MEANING", {}, "an empty answer is: nothing (marked; default) or unread"),
    ("--missing", "missing", "MEANING", {}, "no answer is: unread (default) or nothing (marked)"),
    ("--columns", "columns", "ROLE=NAME,…", _PAIRS, "as in text=Passage,worker=Coder"),
    ("--layer", "layers", "NAME[:FEATURE]", _REPEATED, "read only this layer, control or question"),
    ("--label-names", "label_names", "OLD=NEW,…", _PAIRS, "rename or join labels"),
    ("--worker-names", "worker_names", "OLD=NEW,…", _PAIRS, "rename or join workers"),
    ("--tags", "tags", "SCHEME", {}, "how token tags make spans: bio, io or plain"),
    ("--texts", "texts", "FOLDER", {}, "the texts, where the export holds only their names"),
    ("--encoding", "encoding", "NAME", {}, "the files' encoding, such as cp1251"),
    ("--mentions", "mentions", "WHICH", {}, "a quote marks: listed (as many places as it is "
     "listed; default) or all (every mention of its words)"),
    ("--context", "context", "FIELD", {}, "the field that says what the annotator was asked"),
    ("--groups", "groups", "NAME=PATTERN,…", _REPEATED, "as in experts=dr-*,models=gpt*"),
    ("--costs", "costs", "NAME=COST,…", _REPEATED, "the cost of a unit, by group or annotator"),
]  # fmt: skip


def add_input_arguments(parser: ArgumentParser) -> None:
    about = "a file, folder or zip; or sample, ner or pico"
    inputs = parser.add_argument("inputs", nargs="+", default=[], metavar="INPUT", help=about)
    inputs.required = False  # with nargs="*", an earlier positional would use it up
    add_workspace_arguments(parser)
    group = parser.add_argument_group("reading (the load report names each guess that was made)")
    for flag, keyword, metavar, kind, meaning in _OPTIONS:
        group.add_argument(flag, dest=keyword, metavar=metavar, help=meaning, **kind)
    group.add_argument(
        "--skip-invalid", action="store_true", help="leave out spans that do not fit their text"
    )


def add_output_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="where to write")
    parser.add_argument(
        "--to",
        metavar="FORMAT",
        help="jsonl, conll, brat, label-studio, doccano, prodigy, spacy, huggingface, csv, tsv, "
        "xlsx or parquet (default: as OUT's suffix says, or else jsonl)",
    )


def read_options(args: Namespace) -> dict[str, Any]:
    """The keywords for `crowdlab.read` that the user gave, as plain JSON values."""
    given = {
        keyword: dict(value) if kind is _PAIRS else value
        for _, keyword, _, kind, _ in _OPTIONS
        if (value := getattr(args, keyword))
    }
    return given | {"skip_invalid": True} if args.skip_invalid else given


def read_inputs(args: Namespace, annotations: bool = True) -> "Corpus":
    """The corpus, with its load report logged. With `annotations`, it must have some."""
    return accept(args, _read(args), annotations)


def accept(args: Namespace, corpus: "Corpus", annotations: bool = True) -> "Corpus":
    """The same, for a corpus that has been read already."""
    assert corpus.report
    protect(args, corpus.report.paths)
    if annotations and not corpus.report.counts["judgments"]:
        reasons = [str(note) for note in corpus.report.notes if note.kind in ("left out", "check")]
        if corpus.gold:
            reasons.append("its answers are gold (--keep gold reads them as votes)")
        why = "; ".join(reasons) or 'give an export, or JSON Lines with "annotations" on each line'
        raise InputError(
            f"{', '.join(args.inputs) or corpus.name}: there are no workers' annotations: {why}."
        )
    log.info("%s", corpus.report)
    return corpus


def _read(args: Namespace) -> "Corpus":
    from crowdlab.io.reading import read

    if args.workspace is None:
        if not args.inputs or args.project:
            raise InputError("Give INPUT, or else --workspace FOLDER and perhaps --project NAME.")
        return read(*args.inputs, **read_options(args))
    if args.inputs or read_options(args):
        raise InputError(
            "--workspace has its own data and reading options. Leave out INPUT and those options, "
            "or change them in the first notebook."
        )
    project = open_project(args)
    log.info("%s", project.describe())
    return project.corpus
