"""From an .npy to an input."""

import io
from math import prod

import numpy as np

from arenalab.analysis.record.images import feed_image
from arenalab.analysis.record.input_file import Fed, Inlet, InputFile, Unusable
from arenalab.analysis.record.real_values import real_range, to_stored
from arenalab.common.wording import count, shape
from arenalab.graph.elements import Shape
from arenalab.graph.feeding import converted, is_quantized


def feed_array(file: InputFile, inlet: Inlet) -> Fed:
    """Floats are real values, and integers are stored ones. Bytes in the shape of a picture are its pixels."""
    try:
        array = np.load(io.BytesIO(file.content), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, MemoryError):
        raise Unusable("it is cut short, or holds Python objects. Save one array of numbers with np.save") from None
    samples = _samples(array, inlet)
    if _is_picture(array, inlet, samples):
        pictures = [array] if samples is None else samples
        feeds = [feed_image(np.atleast_3d(picture.squeeze()), file, inlet) for picture in pictures]
        return feeds[0]._replace(samples=[fed.samples[0] for fed in feeds])
    if samples is None:
        raise Unusable(f"it holds {shape(array.shape)} values, and the input takes {shape(inlet.shape)}. Reshape it")
    done = f"Its {shape(array.shape)} values are taken"
    done += f" as {shape(samples.shape[1:])}" * (array.shape != samples.shape[1:])
    if not (is_quantized(inlet.spec) and array.dtype.kind == "f"):
        return Fed(list(converted(samples, inlet.spec, f"input {inlet.label}")), f"{done}, unchanged.")
    if np.isnan(array).any():
        raise Unusable("it holds a NaN, which a quantized input cannot store")
    low, high = real_range(inlet.spec)
    margin = (high - low) / 100
    beyond = int(((array < low - margin) | (array > high + margin)).sum())
    clipped = (
        f"They are taken for real values, which clips {count(beyond, 'value')} to the input's {low:.3g} to {high:.3g}."
    )
    other = "Scale them as in training, or save them as integers if they are quantized already."
    stored = to_stored(samples.astype(np.float64), inlet.spec)
    return Fed(list(stored), f"{done}, and quantized.", f"{clipped} {other}" if beyond else "")


def _samples(array: np.ndarray, inlet: Inlet) -> np.ndarray | None:
    """With a first axis that counts them. Axes of length 1 may be missing or extra, and either side may be flat."""
    wanted, given = _without_ones(inlet.shape), _without_ones(array.shape)
    if wanted == given or (array.size == prod(wanted) and 1 in (len(wanted), len(given))):
        return array.reshape(1, *inlet.shape)
    if wanted and wanted == given[1:] and given[0]:
        return array.reshape(given[0], *inlet.shape)
    lengths, signature = (1,) * (len(inlet.shape) - array.ndim) + array.shape, inlet.spec.shape_signature or ()
    if len(lengths) == len(signature) and all(may in (-1, n) for may, n in zip(signature, lengths, strict=True)):
        return array.reshape(1, *lengths)
    return None


def _is_picture(array: np.ndarray, inlet: Inlet, samples: np.ndarray | None) -> bool:
    """Not if a uint8 input can take it as it is."""
    sides = _without_ones(array.shape if samples is None else samples.shape[1:])
    has_picture_shape = len(sides) == 2 or (len(sides) == 3 and sides[2] in (3, 4))
    is_taken_whole = samples is not None and inlet.spec.type == "uint8"
    return array.dtype == np.uint8 and array.size > 0 and has_picture_shape and not is_taken_whole


def _without_ones(lengths: Shape) -> Shape:
    return tuple(length for length in lengths if length != 1)
