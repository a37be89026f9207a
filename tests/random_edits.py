"""Edits as the browser sends them, and random ones."""

from arenalab.editing.palette import CHOICES, PALETTE, settings_of


def do(action, node=None, **details):
    return {"do": action, **({"node": node} if node else {}), **details}


def random_edit(rng, draft):
    if not draft.nodes:
        return do("add", layer="input", name="x", shape=[1, 12, 12, 3])
    one, other = (rng.choice(draft.nodes) for _ in range(2))
    values = {"filters": range(1, 20), "multiplier": (1, 2), "size": (1, 2, 3, [3, 1]), "stride": (1, 2), **CHOICES}
    values["shape"] = [[1, rng.randrange(4, 20), rng.randrange(4, 20), rng.randrange(1, 5)]]
    layer = rng.choice([each for each in PALETTE if each not in ("input", "memory")])
    reads = [one.key, other.key][: 1 + (layer in ("add", "concatenation"))]
    setting = rng.choice([*settings_of(one.node, draft.tensors)] or ["filters"])
    choices = [
        do(rng.choice(["add", "insert"]), layer=layer, name=f"n{rng.random():.5f}", reads=reads),
        do("set", one.key, **{setting: rng.choice(values.get(setting, [1]))}),
        do("connect", one.key, to=other.key),
        do("delete", one.key),
        do("move", one.key, by=rng.choice([-1, 1])),
        do("output", one.key, marked=rng.random() < 0.7),
        do("rename", one.key, name=f"r{rng.random():.5f}"),
        do(rng.choice(["end_at", "start_at"]), one.key),
    ]
    return rng.choices(choices, [8, 12, 2, 2, 2, 2, 1, 0.5])[0]
