"""A Hugging Face token classifier, in that library's own files and read through its pipeline."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers

from crowdlab.core.errors import InputError
from crowdlab.core.records import Span
from crowdlab.core.tags import TagSet
from crowdlab.neural.backbone import fingerprint, load_encoder, quiet, window_size
from crowdlab.neural.device import choose_device

IGNORED = -100
"""The library's tag for a piece that teaches nothing."""

_BATCH_WINDOWS = 16


class Classifier:
    """Tags each word piece. The pipeline joins the pieces to spans, given the arguments `call`."""

    def __init__(self, tokenizer: Any, model: Any, device: torch.device) -> None:
        self.tokenizer, self.model, self.device = tokenizer, model.to(device), device
        # The pipeline knows where words end only if pieces are marked, as by BERT's ##. Otherwise
        # "first" takes all between two spaces for a word, with its comma, or a line of Chinese.
        marked = getattr(tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None)
        self.call = {
            "aggregation_strategy": "first" if marked else "simple",
            "stride": tokenizer.model_max_length // 4,
        }

    @classmethod
    def start(cls, name: str, tagset: TagSet, device: str) -> tuple[Self, str]:
        """The encoder `name` under a new head, and the encoder's fingerprint."""
        if "O" in tagset.labels:
            raise InputError("To transformers, the label 'O' means no span. Rename that label.")
        chosen = choose_device(device)
        if chosen.index:
            raise InputError("Give the device cuda, and choose the GPU with CUDA_VISIBLE_DEVICES.")
        # With a space before it, a text's first word has the pieces that it has elsewhere.
        tokenizer, encoder = load_encoder(name, torch.float32, add_prefix_space=True)
        tokenizer.model_max_length = window_size(tokenizer, encoder)
        config = deepcopy(encoder.config)
        known = type(config) in transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING
        if not (known and tokenizer.is_fast and tokenizer.pad_token):
            raise InputError(f"{name!r} cannot classify tokens. Choose a BERT-like encoder.")
        config.id2label = dict(enumerate(tagset.names))
        config.label2id = {tag: number for number, tag in config.id2label.items()}
        model = transformers.AutoModelForTokenClassification.from_config(config, dtype="float32")
        model.base_model.load_state_dict(encoder.state_dict(), strict=False)  # which has no pooler
        return cls(tokenizer, model, chosen), fingerprint(encoder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        with quiet():
            model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
            return cls(transformers.AutoTokenizer.from_pretrained(folder), model, choose_device())

    def save(self, folder: Path) -> None:
        with quiet():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def examples(
        self, texts: Sequence[str], answers: Sequence[Sequence[Span]], tagset: TagSet
    ) -> Iterator[dict[str, list[int]]]:
        """The windows that the pipeline cuts from the texts, with a tag for every piece."""
        for text, spans in zip(texts, answers, strict=True):
            windows = self.tokenizer(
                _encodable(text),
                truncation=True,
                stride=self.call["stride"],
                return_overflowing_tokens=True,
            )
            for window in windows.encodings:
                real = np.flatnonzero(np.array(window.special_tokens_mask) == 0)
                if len(real):
                    tags = np.full(len(window), IGNORED)
                    tags[real] = tagset.encode(spans, np.array(window.offsets)[real])
                    yield {"input_ids": window.ids, "labels": tags.tolist()}

    def spans(self, texts: Sequence[str]) -> list[tuple[Span, ...]]:
        """The pipeline's spans of each text, without white space at their edges."""
        written = sorted({text for text in texts if text.strip()}, key=lambda t: (len(t), t))
        with quiet():
            tag = transformers.pipeline(
                "token-classification",
                self.model.eval(),
                tokenizer=self.tokenizer,
                device=self.device,
                **self.call,
            )
            found = tag((_encodable(text) for text in written), batch_size=_BATCH_WINDOWS)
            spans = {t: _trimmed(t, groups) for t, groups in zip(written, found, strict=True)}
        return [spans.get(text, ()) for text in texts]


def _encodable(text: str) -> str:
    """A lone surrogate is valid in JSON, but not to the tokenizer."""
    return text.encode(errors="replace").decode()


def _trimmed(text: str, groups: list[dict[str, Any]]) -> tuple[Span, ...]:
    spans = set()  # the bytes of one character may each start a group
    for group in groups:
        words = text[group["start"] : group["end"]].lstrip()
        start, end = group["end"] - len(words), group["end"] - len(words) + len(words.rstrip())
        if words:
            spans.add(Span(start, end, group["entity_group"], (), float(group["score"])))
    return tuple(sorted(spans))
