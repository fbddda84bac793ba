"""The training notebook's widgets and charts."""

from crowdlab.ui.training.bench import TrainingBench
from crowdlab.ui.training.charts import share_chart

__all__ = ["TrainingBench", "share_chart"]
