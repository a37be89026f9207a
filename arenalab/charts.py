"""Every Plotly figure, under one name: `arenalab.charts.layout(plan)`."""

from arenalab.views.animations import animation, before_and_after
from arenalab.views.context_chart import context
from arenalab.views.cost_chart import costs
from arenalab.views.error_chart import quantization
from arenalab.views.figures import comparison, layout, live_bytes, planners
from arenalab.views.trade_chart import trade

__all__ = [
    "animation",
    "before_and_after",
    "comparison",
    "context",
    "costs",
    "layout",
    "live_bytes",
    "planners",
    "quantization",
    "trade",
]
