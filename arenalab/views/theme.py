"""One look for every chart. Plotly cannot read a page's colours, so the paper is clear and the ink suits any theme."""

import plotly.graph_objects as go

from arenalab.views.still import GREY

CLEAR, FAINT = "rgba(0,0,0,0)", "rgba(128,134,142,0.25)"

_AXIS = {"gridcolor": FAINT, "zerolinecolor": FAINT, "linecolor": FAINT, "automargin": True, "title_standoff": 12}
_CONTROL = {"bgcolor": FAINT, "bordercolor": GREY}
TEMPLATE = go.layout.Template(
    layout={
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "font": {"color": GREY, "size": 13},
        "title_x": 0.04,
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "modebar": {"bgcolor": CLEAR, "color": GREY, "activecolor": GREY},
        "updatemenudefaults": _CONTROL | {"showactive": False},
        "sliderdefaults": _CONTROL | {"tickcolor": GREY},
    }
)
