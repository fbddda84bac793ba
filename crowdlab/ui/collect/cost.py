"""What one round of a job cost."""

import math

import ipywidgets as widgets

from crowdlab.collect.figures import Figures
from crowdlab.ui.kit.controls import row, sized
from crowdlab.ui.kit.html import Html
from crowdlab.ui.kit.markup import tiles
from crowdlab.ui.kit.table import cell, table


class CostSection(widgets.VBox):
    """Cost and time, at a pay and a platform fee that the reader can change."""

    def __init__(self) -> None:
        self.pay = widgets.BoundedFloatText(
            0.03, max=1e9, step=0.01, **sized("Pay a judgment", "200px")
        )
        self.fee = widgets.BoundedFloatText(
            28, max=1e3, step=1, **sized("Platform fee, %", "200px")
        )
        self._table = Html()
        super().__init__([row(self.pay, self.fee), self._table])
        for control in (self.pay, self.fee):
            control.observe(lambda change: self.show(self._figures), "value")

    def show(self, figures: Figures) -> None:
        self._figures = figures
        cost = figures.cost(self.pay.value, self.fee.value / 100)
        total = cost.loc["total"]
        headline = {
            f"cost of round {figures.round.number}": f"{total.cost:,.2f}",
            "hours from first to last": f"{figures.elapsed_hours():,.1f}",
            "seconds a judgment": cell(3600 * total.hours / (total.judgments or math.nan)),
            "pay an hour": cell(total.pay / (total.hours or math.nan)),
        }
        self._table.show(tiles(headline), table(cost))
