"""A consensus and a tagger that read the text with a pretrained Hugging Face encoder."""

from crowdlab.neural.encoder.method import Encoder
from crowdlab.neural.encoder.tagger import EncoderTagger

__all__ = ["Encoder", "EncoderTagger"]
