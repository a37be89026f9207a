"""From a picture to an input: upright, opaque, resized and scaled."""

import io
from importlib.util import find_spec
from math import isqrt, prod

import numpy as np

from arenalab.analysis.record.input_file import Fed, Inlet, InputFile, Unusable
from arenalab.analysis.record.real_values import to_stored
from arenalab.common.wording import shape

# The usual scalings, as (mean, std).
SCALINGS = {
    "0 to 1": ((0.0,), (255.0,)),
    "-1 to 1": ((127.5,), (127.5,)),
    "0 to 255": ((0.0,), (1.0,)),
    "ImageNet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
IMAGENET_RANGE = (-2.118, 2.640)  # of black and white, scaled so
LUMA = (0.299, 0.587, 0.114)
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")


def decoded_image(content: bytes) -> np.ndarray:
    """(height, width, 1 or 4) from 0 to 255, turned as a viewer shows it."""
    if not find_spec("PIL"):
        raise Unusable("it is no WAV or .npy, and this Python has no Pillow to read images. Save the pixels as .npy")
    from PIL import Image, ImageOps

    Image.init()
    try:
        opened = Image.open(io.BytesIO(content), formats=[name for name in FORMATS if name in Image.OPEN])
        image = ImageOps.exif_transpose(opened) or opened
        if image.mode[0] not in "IF":
            return np.asarray(image.convert("RGBA"))
        grey = np.asarray(image, np.float32)[..., None]  # Pillow would clip these to 8 bits, and not scale them
    except Image.UnidentifiedImageError:
        raise Unusable(
            "it is not an image, a WAV or an .npy. Save a picture as JPEG or PNG, and sound as WAV"
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise Unusable(f"the image cannot be read ({str(error).rstrip('.')}). Save it again") from None
    return grey / 257 if image.mode[0] == "I" else grey * (255 if grey.max() <= 1 else 1)


def feed_image(pixels: np.ndarray, file: InputFile, inlet: Inlet) -> Fed:
    height, width, channels, is_planar = _layout(inlet, pixels.shape[:2])
    part = _middle(pixels, height, width) if file.fit == "crop" else pixels
    resized = _resized(part, height, width, channels)
    if file.bgr and channels > 1:
        resized[..., :3] = resized[..., 2::-1].copy()
    mean, std, source = _scaling(file, inlet, channels)
    real = (resized - mean) / std
    values = to_stored(real.transpose(2, 0, 1) if is_planar else real, inlet.spec)
    if values.size == prod(inlet.shape):
        values = values.reshape(inlet.shape)
    else:  # a batch, or a size that was left open
        values = np.stack([values] * inlet.shape[0]) if len(inlet.shape) == 4 else values

    colours = {1: "grey", 3: "BGR" if file.bgr else "RGB", 4: "BGRA" if file.bgr else "RGBA"}[channels]
    how = "resized" if part.shape == pixels.shape else "cropped and resized"
    change = "taken" if pixels.shape[:2] == (height, width) else f"{how} to {shape((width, height))},"
    ends = np.array([0 - mean, 255 - mean]) / std
    span = f"{ends[0].min():.3g} to {ends[1].max():.3g}"
    done = f"Its {shape(pixels.shape[1::-1])} pixels are {change} in {colours}, and run from {span}"
    if source:
        return Fed([values], f"{done}, {source}.")
    why = ", which it was quantized for," if inlet.calibrated else ""
    other = "For another, give a mean and a std: 127.5 and 127.5 make pixels run from -1 to 1."
    return Fed(
        [values],
        f"{done}.",
        f"The model does not say how to scale pixels, so the range {span}{why} is assumed. {other}",
    )


def _layout(inlet: Inlet, own_size: tuple[int, ...]) -> tuple[int, int, int, bool]:
    """Height, width, channels, and whether the channels come first."""
    lengths = inlet.shape
    if len(lengths) == 4 or (len(lengths) == 3 and lengths[0] > 1):
        for *axes, colour in ((-3, -2, -1), (-2, -1, -3)):
            if lengths[colour] in (1, 3, 4) and not inlet.is_open(colour):
                height, width = (own if inlet.is_open(a) else lengths[a] for a, own in zip(axes, own_size, strict=True))
                return height, width, lengths[colour], colour == -3
    sides = [length for length in lengths if length != 1]
    if len(sides) == 2 and min(sides) > 0:
        return sides[0], sides[1], 1, False
    if len(sides) == 1 and sides[0] >= 64 and isqrt(sides[0]) ** 2 == sides[0]:  # a flattened square, such as 784
        return isqrt(sides[0]), isqrt(sides[0]), 1, False
    raise Unusable(f"it is an image, and the input's shape, {shape(lengths)}, is not that of one. Give an .npy")


def _middle(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """The largest part that has the proportions of height × width."""
    zoom = min(len(pixels) / height, pixels.shape[1] / width)
    rows, columns = max(round(height * zoom), 1), max(round(width * zoom), 1)
    top, left = (len(pixels) - rows) // 2, (pixels.shape[1] - columns) // 2
    return pixels[top : top + rows, left : left + columns]


def _resized(pixels: np.ndarray, height: int, width: int, channels: int) -> np.ndarray:
    """What is transparent shows white, unless the model takes alpha. A channel at a time, since photos are large."""
    planes = list(pixels.transpose(2, 0, 1))
    alpha = planes.pop() if len(planes) in (2, 4) else np.full_like(planes[0], 255)
    down, across = _blend(len(pixels), height), _blend(pixels.shape[1], width).T
    cover = 1 if channels == 4 else alpha / np.float32(255)
    colours = [down @ (255 - (np.float32(255) - plane) * cover) @ across for plane in planes] * (3 // len(planes))
    if channels == 1:
        return np.dot(np.dstack(colours), LUMA)[..., None]
    return np.dstack(colours if channels == 3 else [*colours, down @ alpha @ across])


def _blend(old: int, new: int) -> np.ndarray:
    """Each new pixel's share of each old one: bilinear, and widened when shrinking so that every pixel counts."""
    step = old / new
    distances = np.abs(np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * step)
    shares = np.maximum(1 - distances / max(step, 1), 0)
    return (shares / shares.sum(1, keepdims=True)).astype(np.float32)


def _scaling(file: InputFile, inlet: Inlet, channels: int) -> tuple[np.ndarray, np.ndarray, str]:
    """The mean and the std, and who says so. Nobody does, if they are assumed."""
    if file.mean or file.std:
        mean, std, source = file.mean or (0,), file.std or (1,), "as you asked"
    elif inlet.metadata.std:
        mean, std, source = inlet.metadata.mean or (0,), inlet.metadata.std, "as the model's metadata says"
    else:
        (mean, std), source = _assumed_scaling(inlet, channels), ""
    if not {np.size(mean), np.size(std)} <= {1, channels} or not np.all(std):
        raise Unusable(f"the mean is {mean} and the std {std}. Give 1 or {channels} of each, and no std of 0")
    return np.array(mean, float), np.array(std, float), source


def _assumed_scaling(inlet: Inlet, channels: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """A calibrated range is most often that of black to white."""
    if not inlet.calibrated:
        is_float = inlet.spec.type.startswith(("float", "bfloat"))
        return ((128.0,), (1.0,)) if inlet.spec.type == "int8" else SCALINGS["0 to 1" if is_float else "0 to 255"]
    low, high = inlet.calibrated
    if inlet.spec.type == "int16":  # its range is always symmetric, whatever it was calibrated on
        low = 0.0
    if channels == 3 and np.allclose(inlet.calibrated, IMAGENET_RANGE, atol=0.05):
        return SCALINGS["ImageNet"]
    std = 255 / (high - low)
    return (-low * std,), (std,)
