"""What a network saw and what it answered, as a picture that a room can read."""

import numpy as np

PIXEL, BAR, TALLEST = 16, 26, 104
BLUE = "var(--jp-brand-color1, #1976d2)"
PICTURE = """<svg class="al-reading" data-answer="{answer}" role="img" aria-label="The network reads {answer}"
viewBox="0 0 590 152" width="520" fill="currentColor" text-anchor="middle"
style="display: block; max-width: 100%; font: 15px var(--jp-ui-font-family, sans-serif)">
<g shape-rendering="crispEdges">{pixels}</g><text x="64" y="147">what it sees</text>
<g transform="translate(168)">{bars}<text x="130" y="147">its score for each digit</text></g>
<text x="520" y="112" font-size="128" font-weight="bold" fill="{blue}">{answer}</text>
<text x="520" y="147">its answer</text></svg>"""


def picture(image: np.ndarray, scores: np.ndarray, answer: int | None) -> str:
    """A spoiled run may hold any number, or none."""
    image, scores = (np.nan_to_num(values).clip(0, 1) for values in (image.reshape(8, 8), scores))
    pixels = [
        f'<rect x="{x * PIXEL}" y="{y * PIXEL}" width="{PIXEL}" height="{PIXEL}" opacity="{0.06 + 0.94 * ink:.2f}"/>'
        for (y, x), ink in np.ndenumerate(image)
    ]
    bars = [_bar(number, score, number == answer) for number, score in enumerate(scores)]
    return PICTURE.format(
        pixels="".join(pixels), bars="".join(bars), answer="?" if answer is None else answer, blue=BLUE
    )


def _bar(number: int, score: float, is_best: bool) -> str:
    place, height = f'x="{number * BAR + 3}" width="{BAR - 6}" rx="2"', score * TALLEST
    look = f'fill="{BLUE}"' if is_best else 'opacity="0.5"'
    return (
        f'<rect {place} y="4" height="{TALLEST}" opacity="0.06"/>'
        f'<rect {place} y="{4 + TALLEST - height:.1f}" height="{height:.1f}" {look}><title>{score:.1%}</title></rect>'
        f'<text x="{(number + 0.5) * BAR}" y="126" font-size="15">{number}</text>'
    )
