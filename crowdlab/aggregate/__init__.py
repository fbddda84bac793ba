"""The aggregation methods, one a file. Most are a choice of `parts` for the shared EM loop."""

from crowdlab.aggregate.base import Aggregator

__all__ = ["Aggregator"]
