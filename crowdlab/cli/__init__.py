"""The command line. A command is the function `run` of its module, and its flags are that
function's parameters. Each loads only when it is called, which keeps `--help` quick."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from crowdlab import __version__
from crowdlab.cli.guard import guard_outputs
from crowdlab.cli.interrupts import Terminated, interruptible
from crowdlab.core.errors import CrowdlabError

COMMANDS = {
    "lab": "Copy the notebooks to a folder, never over edited ones, and open JupyterLab there.",
    "aggregate": "Merge the workers' judgments into one answer for each text.",
    "audit": "Draw a random sample of texts to check, which measures and improves the answer.",
    "convert": "Turn any exports into another format, with every submitted judgment kept.",
    "shard": "Store a corpus as Parquet shards, which aggregate reads one at a time.",
    "report": "Write one HTML file that opens offline: agreement, workers, disputes and scores.",
    "agreement": "Print the agreement on spans and on each attribute, or write it for a paper.",
    "assess": "Score models against the experts, and say which to keep and what they get wrong.",
    "train": "Train a tagger on the judgments, on a consensus of them, or on gold.",
    "tag": "Mark spans in new text with a trained tagger.",
    "annotate": "Ask language models to mark spans in texts, by your guideline.",
    "collect": "Create, serve and export an annotation job.",
    "release": "Write a dataset that is ready to publish: a file for each split, and a card.",
    "approve": "Write a sheet that says whose work to approve or reject, and why.",
}

app = App(
    name="crowdlab",
    help="One answer, worker quality and a tagger from several people's spans.",
    version=f"crowdlab {__version__}",
    default_parameter=Parameter(negative=(), json_list=False, show_default=False),
    help_format="plaintext",
    exit_on_error=False,
    print_error=False,
)
for _place, (_name, _about) in enumerate(COMMANDS.items()):
    app.command(f"crowdlab.cli.{_name}:run", name=_name, help=_about, sort_key=_place)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Notices logged under `crowdlab` go to stderr."""
    if argv is None:
        # Modules and records live to the end, and searching them for cycles takes a fifth of a run.
        # The other commands may run for days, so their cycles must not pile up as high.
        gc.set_threshold(1_000_000 if sys.argv[1:2] == ["aggregate"] else 200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("crowdlab"), logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    outputs: Sequence[str] = ()
    try:
        with interruptible():
            command, given, _ = app.parse_args(sys.argv[1:] if argv is None else argv)
            outputs = guard_outputs(given.arguments)
            command(*given.args, **given.kwargs)
    except (CrowdlabError, CycloptsError) as error:
        print(f"crowdlab: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        place = error.filename or next(iter(outputs), "error")
        print(f"crowdlab: {place}: {error.strerror or error}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("crowdlab: interrupted.", file=sys.stderr)
        return 143 if isinstance(stop, Terminated) else 130
    finally:
        log.removeHandler(handler)
    return 0
