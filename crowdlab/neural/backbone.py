"""A pretrained Hugging Face encoder: its settings, loading it, and the hidden states of windows."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from crowdlab.core.corpus import Corpus
from crowdlab.core.errors import InputError
from crowdlab.core.settings import About
from crowdlab.neural.device import Device, choose_device, fast_dtype
from crowdlab.neural.state_cache import lasting_cache, temporary_cache
from crowdlab.neural.windows import Window, batches, cut_windows

DEFAULT_MODEL = "FacebookAI/roberta-base"

Model = Annotated[str, About("a Hugging Face encoder's name, or its folder")]
FineTune = Annotated[bool, About("also train the encoder's top layers, which is slower")]
Context = Annotated[bool, About("read each text with the rest of its document")]
Cache = Annotated[bool, About("keep the encoder's states for the next run; they reveal the texts")]


log = logging.getLogger(__name__)

_LONGEST_WINDOW = 512
_BATCH_PIECES = {"cpu": 1024, "cuda": 16384, "mps": 4096}
_NOTICED_PIECES = 20_000


class Backbone:
    """The encoder `name`, read at three depths (`taps`): a third, two thirds, and last but one.

    The last layer serves the pretraining task, and tags worse than those below it.
    """

    def __init__(self, name: str, device: Device = "auto", cache: bool = False) -> None:
        self.name, self.device = name, choose_device(device)
        self.dtype = fast_dtype(self.device)
        folder = Path(name).expanduser()
        self._folder = str(folder.resolve()) if folder.is_dir() else None
        self.tokenizer, self.model = load_encoder(name, self.dtype)
        self.fingerprint = fingerprint(self.model)
        self.cache = (lasting_cache if cache else temporary_cache)(self.fingerprint)
        layers = layer_list(self.model)
        depth = len(layers)
        self.taps = sorted({-(-depth // 3), -(-2 * depth // 3), max(depth - 1, 1)})
        del layers[self.taps[-1] :]
        self.width = len(self.taps) * self.model.config.hidden_size
        self.model.to(self.device).requires_grad_(False).eval()
        self.blanks = False  # see `cut_windows`
        try:
            self._run([np.array(self.tokenizer.encode("a"))])
        except Exception as error:  # each architecture fails in its own way
            raise InputError(
                f"{name!r} cannot be read layer by layer ({type(error).__name__}). "
                "Choose a BERT-like encoder."
            ) from None

    def identity(self) -> dict[str, Any]:
        """What a saved model keeps in place of the encoder's weights."""
        return {"fingerprint": self.fingerprint, "folder": self._folder, "blanks": self.blanks}

    @classmethod
    def reopen(cls, name: str, identity: dict[str, Any], cache: bool) -> "Backbone":
        """The encoder of a saved model, on whatever device this machine has."""
        folder = identity["folder"]  # `name` may be relative to another working folder
        backbone = cls(folder if folder and Path(folder).is_dir() else name, cache=cache)
        if backbone.fingerprint != identity["fingerprint"]:
            raise InputError(
                f"The encoder {name!r} no longer has the weights that this model was trained on. "
                "Put those back, or train again."
            )
        backbone.blanks = identity.get("blanks", True)  # as the heads of release 0.1 learned it
        return backbone

    def windows(self, corpus: Corpus, context: bool) -> list[Window]:
        size = window_size(self.tokenizer, self.model)
        return cut_windows(corpus, self.tokenizer, size, context, self.blanks)

    def encode(self, windows: Sequence[Window]) -> Iterator[float]:
        """Put the windows' states into the cache, yielding the share that is done."""
        kept = self.cache.has([each.pieces for each in windows], self.taps[-1])
        new = [each for each, is_kept in zip(windows, kept, strict=True) if not is_kept]
        total, done = sum(len(each.pieces) for each in new), 0
        if total > _NOTICED_PIECES:
            size = 2 * total * self.width / 1e9
            log.info(f"Encoding {total:,} word pieces with {self.name}: {size:.1f} GB of cache.")
        for batch in self.batches(new):
            pieces = [each.pieces for each in batch]
            for tap, states in zip(self.taps, self._run(pieces), strict=True):
                self.cache.put(pieces, tap, states)
            done += sum(map(len, pieces))
            yield done / total

    def states(self, windows: Sequence[Window]) -> list[list[torch.Tensor]]:
        """[tap][window] the (pieces, width) states, from the cache if it has them all."""
        pieces = [each.pieces for each in windows]
        taps = self.cache.get(pieces, self.taps) or self._run(pieces)
        return [[state.to(self.device) for state in tap] for tap in taps]

    def token_states(self, windows: Sequence[Window]) -> torch.Tensor:
        """(T, width): each token is its first piece, at every tap."""
        return first_pieces(self.states(windows), windows, self.dtype)

    def batches(self, windows: Sequence[Window]) -> Iterator[list[Window]]:
        """Batches of like length, which need little padding."""
        ordered = sorted(windows, key=lambda window: len(window.pieces))
        return batches(ordered, _BATCH_PIECES[self.device.type])

    def inputs(self, windows: Sequence[np.ndarray]) -> dict[str, torch.Tensor]:
        pieces = [torch.from_numpy(each) for each in windows]
        ids = pad_sequence(pieces, True, self.tokenizer.pad_token_id or 0)
        mask = pad_sequence([torch.ones_like(each) for each in pieces], True)
        return {"input_ids": ids.to(self.device), "attention_mask": mask.to(self.device)}

    @torch.no_grad()
    def _run(self, windows: Sequence[np.ndarray]) -> list[list[torch.Tensor]]:
        hidden = self.model(**self.inputs(windows), output_hidden_states=True).hidden_states
        taken = (hidden[tap].to("cpu", torch.bfloat16) for tap in self.taps)
        return [[row[: len(w)] for row, w in zip(rows, windows, strict=True)] for rows in taken]


def first_pieces(
    taps: Sequence[Sequence[torch.Tensor]], windows: Sequence[Window], dtype: torch.dtype
) -> torch.Tensor:
    firsts = [[rows[w.starts] for rows, w in zip(tap, windows, strict=True)] for tap in taps]
    return torch.cat([torch.cat(tap).to(dtype) for tap in firsts], 1)


def layer_list(model: Any) -> torch.nn.ModuleList:
    """The stack of transformer layers, which each architecture names in its own way."""
    for module in model.modules():
        if isinstance(module, torch.nn.ModuleList):
            return module
    raise InputError(f"{model.name_or_path} has no stack of layers. Choose a BERT-like encoder.")


def window_size(tokenizer: Any, model: Any) -> int:
    """The most pieces to read at once, the special ones included."""
    positions = getattr(model.config, "max_position_embeddings", _LONGEST_WINDOW)
    positions = positions if positions > 0 else _LONGEST_WINDOW  # XLNet has no limit
    limit = tokenizer.model_max_length
    # Where the tokenizer states no limit, allow for RoBERTa's two reserved positions.
    return min(_LONGEST_WINDOW, limit if limit <= positions else positions - 2)


def load_encoder(name: str, dtype: torch.dtype, **spelling: Any) -> tuple[Any, Any]:
    """The tokenizer, with the options `spelling`, and the model of that name or in that folder."""
    folder = Path(name).expanduser()
    source = str(folder.resolve()) if folder.is_dir() else name

    def fetch(local_files_only: bool) -> tuple[Any, Any, dict[str, Any]]:
        options = {"local_files_only": local_files_only, "trust_remote_code": False}
        loaded = transformers.AutoModel.from_pretrained(source, output_loading_info=True, **options)
        return transformers.AutoTokenizer.from_pretrained(source, **options, **spelling), *loaded

    try:
        with quiet():
            try:
                tokenizer, model, report = fetch(local_files_only=True)
            except (OSError, ValueError):
                if folder.is_dir():
                    raise
                log.info(f"Fetching {name} from Hugging Face, once.")
                tokenizer, model, report = fetch(local_files_only=False)
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The encoder {name!r} could not be loaded ({reason}). Give the name of a Hugging Face "
            "model while online, or a folder with its config, tokenizer and safetensors weights."
        ) from None
    lacking = [key for key in report["missing_keys"] if "pooler" not in key]
    if lacking or len(tokenizer) <= len(tokenizer.all_special_ids):
        part = f"the weights {min(lacking)}" if lacking else "a vocabulary"
        raise InputError(f"The encoder {name!r} lacks {part}. Download or copy all of it again.")
    if model.config.is_encoder_decoder or len(layer_list(model)) != model.config.num_hidden_layers:
        raise InputError(f"{name!r} is not a plain stack of layers. Choose a BERT-like encoder.")
    if getattr(model, "pooler", None) is not None:
        model.pooler = None  # unused, and random where the checkpoint has none
    return tokenizer, model.to(dtype)


def fingerprint(model: Any) -> str:
    """Names the weights, wherever they are kept and whatever precision they run in."""
    digest = hashlib.sha256()
    for _, weights in sorted(model.named_parameters(), key=lambda pair: pair[1].shape):
        values = weights.detach().flatten()[:: max(1, weights.numel() // 997)]
        digest.update(values.bfloat16().float().numpy().tobytes())
    return digest.hexdigest()[:16]


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back the library's bars, and its report on the pretraining head, which is unused."""
    logs = transformers.utils.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()
