"""CoNLL and its relatives: a token a line, with one worker's tag or a column for each worker."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from crowdlab.errors import InputError, located
from crowdlab.io import schemes
from crowdlab.io.intake.columns import Columns, is_known
from crowdlab.io.intake.decoding import split_lines
from crowdlab.io.intake.file import File
from crowdlab.io.job import Job
from crowdlab.io.output import Output, Writer
from crowdlab.io.raw import Format, Record
from crowdlab.io.schemes import OUTSIDE, UNANSWERED, is_bio, split_tag
from crowdlab.io.tokens import spell
from crowdlab.io.values import name

_SUFFIXES = (
    ".conll",
    ".conllu",
    ".conll03",
    ".conll2003",
    ".iob",
    ".iob2",
    ".bio",
    ".bioes",
    ".bmes",
)
_COMMENT = re.compile(r"#\s*([\w. ]+?)\s*=\s(.*)")
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_GRAMMAR = ("pos", "upos", "xpos", "lemma", "chunk", "feats", "head", "deprel", "deps", "misc")
_DOCUMENT = "-DOCSTART-"
_Line = tuple[str, list[str]]


@dataclass
class _Sentence:
    place: str = ""
    rows: list[list[str]] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)
    document: int = 0
    worker: str | None = None


@dataclass(frozen=True)
class _Layout:
    word: int
    tags: dict[int, str | None]  # the worker of each column of tags
    sentence: int | None = None
    worker: int | None = None


def detect(file: File) -> bool:
    if file.header and (file.header.known > 1 or file.header.delimiter != "\t"):
        columns = Columns(file.header.names)
        if columns.get("start") or columns.get("spans") or columns.named("tokens"):
            return False
        if columns.get("token"):
            return len(file.header.names) > 1
    if file.suffix in _SUFFIXES:
        return not file.is_json
    if file.cells is not None or file.is_json or file.suffix == ".csv":
        return False
    rows = [cells for _, cells in islice(_lines(file), 300) if cells and not _is_comment(cells)]
    last = [cells[-1] for cells in rows if len(cells) > 1]
    if len(last) < 0.8 * len(rows) or not last:
        return False
    if sum(tag in OUTSIDE or tag in UNANSWERED or "-" in tag[1:2] for tag in last) > 0.6 * len(
        last
    ):
        return any(tag == "O" or split_tag(tag) for tag in last)
    even = len({len(cells) for cells in rows}) == 1 and not any(" " in cells[0] for cells in rows)
    return (
        even
        and len(rows) > 1
        and sum(tag == tag.upper() and not tag.isdigit() for tag in last) > 0.6 * len(last)
    )


def read(file: File, job: Job) -> Iterator[Record]:
    lines = list(_lines(file))
    header = _take_header(lines)
    rows = [(place, cells) for place, cells in lines if cells and not _is_comment(cells)]
    table = _even([(place, cells) for place, cells in rows if cells[0] != _DOCUMENT], header, file)
    layout = _layout(header, table, file, job)
    for column in layout.tags:
        for cells in table:
            cells[column] = schemes.named_tags([cells[column]], job)[0]
    scheme = schemes.scheme_of([cells[c] for c in layout.tags for cells in table], job, file.name)
    for sentence in _sentences(lines, layout):
        given = sentence.comments.get("text")
        text, tokens = spell([cells[layout.word] for cells in sentence.rows], given)
        answers = []
        with located(f"the sentence at {sentence.place}"):
            for column, worker in layout.tags.items():
                tags = [cells[column] for cells in sentence.rows]
                where = file.at(sentence.place)
                answers += schemes.answer_from(
                    sentence.worker or worker, tags, tokens, scheme, job, where
                )
        yield Record(
            text,
            sentence.comments.get("sent_id") or sentence.comments.get("id"),
            answers,
            f"{file.stem}#{sentence.document}" if sentence.document else None,
            tokens,
            schemes.PLAIN if scheme == "plain" else None,
            rebuilt=text != given,
            place=sentence.place,
        )


def _lines(file: File) -> Iterator[_Line]:
    if file.header and file.header.delimiter != "\t" and Columns(file.header.names).get("token"):
        for place, row in file.grid[file.header.index :]:
            cells = [name(cell) or "" for cell in row]
            yield place, cells if any(cells) else []
        return
    for number, line in enumerate(split_lines(file.text), 1):
        if _COMMENT.fullmatch(line) and "\t" not in line:
            cells = [line]
        elif "\t" in line.strip():
            cells = [cell.strip(" ") for cell in line.split("\t")]
        else:
            cells = re.findall(r"[^ \t\x1a]+", line) if line.strip() else []
        yield f"line {number}", cells


def _is_comment(cells: list[str]) -> bool:
    """A line that starts with # may also hold the token # or a hashtag."""
    if not cells[0].startswith("#"):
        return False
    tagged = cells[-1] in OUTSIDE or cells[-1] in UNANSWERED or split_tag(cells[-1])
    return len(cells) == 1 or not (
        tagged or cells[-1] == cells[-1].upper() and not cells[-1].isdigit()
    )


def _take_header(lines: list[_Line]) -> list[str] | None:
    """Remove and return the line that names the columns, if there is one."""
    filled = [n for n, (_, cells) in enumerate(lines) if len(cells) > 1 and cells[0] != _DOCUMENT]
    for number in filled[:5]:
        cells = [cell.lstrip("# ") for cell in lines[number][1] if cell != "#"]
        below = [lines[n][1] for n in filled[:2000] if n > number and not _is_comment(lines[n][1])]
        tags = [each[-1] for each in below]
        if not below or len(cells) < 2 or len(cells) < len(below[0]) - below[0].count(""):
            continue
        named = (
            not any(cell in OUTSIDE or _is_prefixed(cell) for cell in cells[1:])
            and cells[-1] not in tags
        )
        commented = lines[number][1][0].startswith("#")
        if named and (
            any(map(is_known, cells[:3])) and cells[-1] not in UNANSWERED
            if commented or not is_bio(tags)
            else cells[-1] not in UNANSWERED
        ):
            if len(cells) == len(below[0]) or not commented:
                del lines[: number + 1]
                return cells
        if not commented:
            break
    return None


def _is_prefixed(tag: str) -> bool:
    return len(tag) > 2 and split_tag(tag) is not None


def _even(rows: list[_Line], header: list[str] | None, file: File) -> list[list[str]]:
    """The rows, all of one width. Cells that are empty at the end of a row may be left off."""
    if not rows:
        raise InputError("there are no tokens. Export the file again.")
    for _, cells in rows:
        while cells[-1] == "" and len(cells) > 1:
            cells.pop()
    widths = sorted(len(cells) for _, cells in rows)
    width = len(header) if header else widths[len(widths) // 2]
    for place, cells in rows:
        if len(cells) > width or (len(cells) < width and not header) or width < 2:
            raise InputError(
                f"{place}: the line has {len(cells)} columns, and most have {max(width, 2)}. Give each "
                "token a tag in each column (? where a worker did not look), with tabs between."
            )
        cells += [""] * (width - len(cells))
    return [cells for _, cells in rows]


def _layout(header: list[str] | None, table: list[list[str]], file: File, job: Job) -> _Layout:
    width = len(table[0])
    names = header or [str(number) for number in range(1, width + 1)]
    columns = Columns(names, job.options.columns)
    sentence, worker = (
        names.index(found) if header and found else None
        for found in (
            columns.get("id") or (columns.get("token") and columns.named("sentence")),
            columns.get("worker"),
        )
    )
    numbered = width > 2 and all(re.fullmatch(r"\d+([-.]\d+)?", cells[0]) for cells in table)
    token = columns.get("token")
    word = names.index(token) if token else int(numbered or sentence == 0)
    if chosen := columns.chosen("label"):
        tags = [names.index(each) for each in chosen]
    elif width == 10 and numbered and not header:  # CoNLL-U
        tags = [3]
    else:
        other = {columns.get("doc"), *(columns.named(each) for each in _GRAMMAR)}
        after = [n for n in range(word + 1, width) if n not in (sentence, worker)]
        tags = _tag_columns([n for n in after if names[n] not in other] or after, table)
    if not tags:
        raise InputError("no column holds tags. Name it: --columns label=NAME.")
    if len(tags) > 1 and not header and not chosen:
        what = "files with a worker in each column of tags (--columns label=NUMBER picks one)"
        job.report.note(
            "assumed", what, f"{file.name}: columns {', '.join(names[n] for n in tags)}"
        )
    anonymous = len(tags) == 1 and (
        not header or is_known(names[tags[0]]) or len(table[0]) == 2 or True
    )
    return _Layout(word, {n: None if anonymous else names[n] for n in tags}, sentence, worker)


def _tag_columns(candidates: list[int], table: list[list[str]]) -> list[int]:
    """The columns that hold the same kind of tag as the last one, and so are workers'."""
    tags = {n: [cells[n] for cells in table if cells[n] not in UNANSWERED] for n in candidates}
    answered = [n for n in candidates if tags[n]]
    spans = [
        n for n in answered if is_bio(tags[n]) and any(t == "O" or split_tag(t) for t in tags[n])
    ]
    labels = {n: {parts[1] for tag in set(tags[n]) if (parts := split_tag(tag))} for n in spans}
    if any(labels.values()):
        return [n for n in spans if not (labels[n] and labels[n] <= _CHUNKS)] or spans
    last = set(tags[answered[-1]]) if answered else set()
    return [n for n in answered if sum(tag in last for tag in tags[n]) * 2 >= len(tags[n])]


def _sentences(lines: list[_Line], layout: _Layout) -> list[_Sentence]:
    sentences: dict[object, _Sentence] = {}
    comments: dict[str, str] = {}
    block = document = 0
    given = None
    for place, cells in lines:
        if not cells or cells[0] == _DOCUMENT:
            block, document = block + 1, document + bool(cells)
            comments = {}
        elif _is_comment(cells):
            if comment := _COMMENT.fullmatch(cells[0]):
                comments[comment[1]] = comment[2]
        elif cells[layout.word] and not (
            layout.word == 1 and layout.sentence is None and not cells[0].isdigit()
        ):
            worker = None if layout.worker is None else cells[layout.worker] or None
            given = None if layout.sentence is None else cells[layout.sentence] or given
            new = _Sentence(place, [], {"id": given} if given else comments, document, worker)
            sentences.setdefault((given or block, worker), new).rows.append(cells)
    return list(sentences.values())


def write(output: Output, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        for unit, answer in output.answers():
            words, tags = output.tagged(unit, answer)
            if schemes.PLAIN.items() <= (unit.meta or {}).items():
                tags = ["_" if tag == "O" else tag[2:] for tag in tags]
            rows = [
                (" ".join(word.split()), re.sub(r"\s", "_", tag))
                for word, tag in zip(words, tags, strict=True)
            ]
            output.losses["tags written with _ for white space"] += sum(
                row[1] != tag for row, tag in zip(rows, tags, strict=True)
            )
            output.losses["texts without tokens left out"] += not words
            out.writelines(
                chain((f"{word}\t{tag}\n" for word, tag in rows if word), "\n" * bool(words))
            )


FORMAT = Format("conll", detect, read, local_ids=True)
WRITER = Writer("conll", write, ".conll", several=False)
