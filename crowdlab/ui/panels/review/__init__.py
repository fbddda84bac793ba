"""Deciding disputes from the keyboard."""

from crowdlab.ui.panels.review.panel import ReviewPanel

__all__ = ["ReviewPanel"]
