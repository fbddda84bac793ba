"""The one span view: texts with aligned rows of spans and links beneath them."""

from crowdlab.ui.spans.content import Passage, Row, Share
from crowdlab.ui.spans.view import SpanView

__all__ = ["Passage", "Row", "Share", "SpanView"]
