"""PAD. It writes y in order, so it reads x in order too."""

from operator import sub

from arenalab.kernels.textbook.grid import Grid, OutputGrid


def pad(
    x: Grid,
    y: OutputGrid,
    before: tuple[int, ...],  # the border's width on each axis
    border: float,
) -> None:
    """Copy x into the middle of y, and fill the rest."""
    for at in y.places:
        source = tuple(map(sub, at, before))
        if x.has(source):
            y[at] = x[source]
        else:
            y[at] = border
