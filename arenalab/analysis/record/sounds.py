"""From a WAV to an input that takes samples: one channel, at the model's rate and of its length."""

import struct
from math import ceil, prod

import numpy as np

from arenalab.analysis.record.input_file import Fed, Inlet, InputFile, Unusable
from arenalab.analysis.record.real_values import to_stored
from arenalab.common.wording import count, shape

USUAL_RATE = 16_000
FEWEST_SAMPLES = 4_000  # a quarter of a second. A shorter row of floats is more likely a flattened spectrogram
PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE


def feed_sound(file: InputFile, inlet: Inlet) -> Fed:
    frames, rate = decoded_wav(file.content)
    stated = file.sample_rate or inlet.metadata.sample_rate
    if not _takes_samples(inlet, bool(stated)):
        raise Unusable(
            f"the input, {shape(inlet.shape)} of {inlet.spec.type}, looks like features such as a spectrogram, and "
            "not like samples of sound. Compute them as the model's training did, and give them as an .npy. If it "
            "does take a row of samples, give their sample rate"
        )
    wanted_rate, first = stated or USUAL_RATE, round(min(file.start * rate, len(frames)))
    if first >= len(frames):
        raise Unusable(f"it lasts {len(frames) / rate:.3g} s, so it has no sound from {file.start:g} s on")
    lengths = list(inlet.shape)
    if prod(lengths) == 1:  # left open
        axis = max(axis for axis in range(len(lengths)) if inlet.is_open(axis))
        lengths[axis] = ceil((len(frames) - first) * wanted_rate / rate)
    size = prod(lengths)
    part = frames[first : first + ceil(size * rate / wanted_rate) + rate // 10]  # with some to spare, for the filter
    sound = _resampled(part.mean(1, dtype=np.float64), rate, wanted_rate)[:size]
    loudest = 32768 if _is_in_pcm_steps(inlet) else 1
    values = to_stored(np.pad(sound, (0, size - len(sound))) * loudest, inlet.spec).reshape(lengths)

    done = [f"Of its {len(frames) / rate:.3g} s, {len(sound) / wanted_rate:.3g} s are taken, from {file.start:g} s on."]
    done += [f"Its {frames.shape[1]} channels are averaged."] * (frames.shape[1] > 1)
    done += [f"It is resampled from {rate:,} to {wanted_rate:,} Hz."] * (rate != wanted_rate)
    done += [f"Silence fills the last {count(size - len(sound), 'sample')}."] * (len(sound) < size)
    done += [f"Samples run from -{loudest} to {loudest}."]
    assumed = f"The model does not give its sample rate, so {USUAL_RATE:,} Hz is assumed. If it has another, give that."
    return Fed([values], " ".join(done), "" if stated else assumed)


def decoded_wav(content: bytes) -> tuple[np.ndarray, int]:
    """(frames, channels) from −1 to 1, and the rate. The standard library's reader takes no floats."""
    chunks = _chunks(content)
    try:
        form, data = chunks[b"fmt "], chunks[b"data"]
        encoding, channels, rate, frame_bytes = struct.unpack_from("<HHI4xH", form)
        if encoding == EXTENSIBLE:
            [encoding] = struct.unpack_from("<H", form, 24)
        width, samples = frame_bytes // channels, len(data) // frame_bytes * channels
    except (KeyError, struct.error, ZeroDivisionError):
        raise Unusable("the WAV is cut short or damaged. Save it again") from None
    if not 100 <= rate <= 768_000:
        raise Unusable(f"the WAV says that it has {count(rate, 'sample')} a second. Save it again")
    if encoding == FLOAT and width in (4, 8):
        return np.frombuffer(data, f"<f{width}", samples).reshape(-1, channels), rate
    if encoding != PCM or width not in (1, 2, 3, 4):
        raise Unusable("the WAV is compressed. Save it as PCM or as floats")
    words = np.zeros((samples, 4), np.uint8)
    words[:, 4 - width :] = np.frombuffer(data, np.uint8, samples * width).reshape(-1, width)
    words[:, 3] ^= 128 if width == 1 else 0  # 8-bit samples alone are unsigned
    return (words.view("<i4") / np.float32(2**31)).reshape(-1, channels), rate


def _chunks(content: bytes) -> dict[bytes, memoryview]:
    """Up to the sound. A recorder that streams leaves its length at 0 or at the largest, which means all the rest."""
    chunks: dict[bytes, memoryview] = {}
    at = 12
    while at + 8 <= len(content) and b"data" not in chunks:
        name, length = struct.unpack_from("<4sI", content, at)
        chunks[name] = memoryview(content)[at + 8 : at + 8 + (length or len(content))]
        at += 8 + length + length % 2
    return chunks


def _takes_samples(inlet: Inlet, has_rate: bool) -> bool:
    """One row, which swings about zero and is long or of 16-bit integers. Or one that someone gave a rate for."""
    size = prod(inlet.shape)
    if size == 1:
        return any(map(inlet.is_open, range(len(inlet.shape))))
    if not size or size != max(inlet.shape):
        return False
    low, high = inlet.calibrated or (-1, 1)
    return has_rate or (high / 3 < -low < high * 3 and (size >= FEWEST_SAMPLES or inlet.spec.type == "int16"))


def _is_in_pcm_steps(inlet: Inlet) -> bool:
    return inlet.calibrated[1] > 256 if inlet.calibrated else inlet.spec.type in ("int16", "int32")


def _resampled(sound: np.ndarray, rate: int, wanted_rate: int) -> np.ndarray:
    """Through the spectrum, which drops what the new rate cannot hold. Silence keeps its end from its start."""
    if rate == wanted_rate:
        return sound
    seconds = len(sound) // rate + 2
    longer = np.fft.irfft(np.fft.rfft(sound, seconds * rate), seconds * wanted_rate)
    return longer[: ceil(len(sound) * wanted_rate / rate)] * (wanted_rate / rate)
