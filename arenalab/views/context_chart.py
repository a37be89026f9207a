"""A language model's memory against its context, for several lengths of prompt."""

import plotly.graph_objects as go
from typing_extensions import Unpack

from arenalab.analysis.plans.context import prompt_slope, shortest_context, with_context
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.planning import Planned, as_plan
from arenalab.common.errors import UsageError
from arenalab.common.wording import count, size
from arenalab.options import Options
from arenalab.views.figures import name_of
from arenalab.views.still import GREY
from arenalab.views.theme import TEMPLATE

SHARES = (0.25, 0.5, 2)  # of the exported context
PROMPTS = {2: "#9b6fd0", 1: "#3d86d1", 0.5: "#2e9e5b"}  # by the share of the exported prompt
HOVER = "%{x:,} tokens: %{y:,.0f} B"


def context(planned: Planned, **options: Unpack[Options]) -> go.Figure:
    """What a language model would need if exported with another context or prompt length. Only one point is its own."""
    plan = as_plan(planned, options)
    if not (isinstance(plan, LitePlan) and plan.cache.context):
        raise UsageError('This chart is for a model with a KV cache, on LiteRT. Try arenalab.example("decoder").')
    own, plans = plan.cache.context, {}
    for tokens in sorted({own, *(max(int(own * share), shortest_context(plan)) for share in SHARES)}):
        if not (found := plan if tokens == own else with_context(plan, tokens)):
            raise UsageError("This model's context is built into its graph. Export it with others, and plan those.")
        plans[tokens] = found
    figure, slopes = go.Figure(), {tokens: prompt_slope(each) for tokens, each in plans.items()}
    exported, grows = slopes[own]
    for share, colour in PROMPTS.items() if grows else [(1, PROMPTS[1])]:
        prompt = max(int(exported * share), 1)
        xs = [tokens for tokens in plans if tokens >= prompt]
        ys = [plans[tokens].needed_bytes + (prompt - exported) * slopes[tokens][1] for tokens in xs]
        line = {"color": colour, "dash": "solid" if share == 1 else "dash"}
        figure.add_scatter(x=xs, y=ys, name=f"prompts of {count(prompt, 'token')}", line=line, mode="lines")
    cache = [plan.cache.bytes + (tokens - own) * plan.cache.bytes_per_token for tokens in plans]
    figure.add_scatter(x=list(plans), y=cache, name="one copy of the KV cache", line_color="#d08a1e", mode="lines")
    figure.add_scatter(x=[own], y=[plan.needed_bytes], name="this file", marker={"color": PROMPTS[1], "size": 12})
    if budget := plan.budget_bytes:
        label = {"annotation_text": f"budget {size(budget)}", "annotation_position": "top left"}
        figure.add_hline(budget, line={"color": GREY, "dash": "dot"}, **label)
    figure.update_traces(hovertemplate=HOVER).update_traces(mode="markers", selector={"name": "this file"})
    figure.update_xaxes(title="context, in tokens", tickformat=",d", rangemode="tozero")
    figure.update_yaxes(title="bytes needed", tickformat=",d", rangemode="tozero")
    title = f"{name_of(plan)}: memory against context (derived, not measured)"
    return figure.update_layout(title=title, template=TEMPLATE, height=420)
