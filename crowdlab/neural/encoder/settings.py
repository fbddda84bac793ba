"""The settings that the method and the tagger share."""

from typing import Annotated

from crowdlab.core.settings import About

DEFAULT_MODEL = "FacebookAI/roberta-base"

Model = Annotated[str, About("a Hugging Face encoder's name, or its folder")]
FineTune = Annotated[bool, About("also train the encoder's top layers, which is slower")]
Context = Annotated[bool, About("read each unit with the rest of its document")]
Cache = Annotated[bool, About("keep the encoder's states on disk for the next run")]
Device = Annotated[str, About("auto, cpu, cuda or mps")]
