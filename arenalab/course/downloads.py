"""The MLPerf Tiny reference models, fetched once and checked against pinned hashes.

They are the work of MLCommons (https://github.com/mlcommons/tiny, Apache-2.0). Cite Banbury et al., "MLPerf Tiny
Benchmark", NeurIPS Track on Datasets and Benchmarks, 2021.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple, overload

from arenalab.common.arguments import checked
from arenalab.common.errors import DownloadError, UsageError
from arenalab.course.examples import Catalogue

COMMIT = "1afd2c9820f795965a6134facd0b4dfae41ef23f"
ORIGIN = f"https://raw.githubusercontent.com/mlcommons/tiny/{COMMIT}/benchmark/training"
CREDIT = "MLPerf Tiny, by MLCommons, Apache-2.0"
TIMEOUT_SECONDS = 30


class Published(NamedTuple):
    task: str  # also its folder in the repository
    type: str  # of the activations
    sha256: str


MODELS = {
    "ad01_int8": Published(
        "anomaly_detection", "int8", "87cf24194ef93d1d9b11a591d805526b98008e351655d29883c825c9c106ba24"
    ),
    "kws_ref_model": Published(
        "keyword_spotting", "int8", "aeea436800704fce17b17292e4412630ad856e9d777c044c64ef748a880bd0ae"
    ),
    "kws_ref_model_float32": Published(
        "keyword_spotting", "float32", "e5004c6f1012246e33fa068d8488325538e0444073cd361f5a7edb40c73f12d2"
    ),
    "pretrainedResnet": Published(
        "image_classification", "float32", "b5c0046d6e0328b4956afd6baa29555a29b1f1c65bdd45aaed75b7cd484d9f79"
    ),
    "pretrainedResnet_quant": Published(
        "image_classification", "int8", "3c002613d1b2475eb51dd78dfb85a546c8ae658dee71cf6ade43b022fe205415"
    ),
    "str_ww_ref_model": Published(
        "streaming_wakeword", "int8", "3af8550895ba7d5c584277102b5075c52dcfa63ba9d2b2240f37c4e6abd5dd2b"
    ),
    "vww_96_float": Published(
        "visual_wake_words", "float32", "115bbc094d2119561320a21f01b6500a18bea8cc8589282ab007097bec8af38c"
    ),
    "vww_96_int8": Published(
        "visual_wake_words", "int8", "597a384c8c2c8a1276f04702f25013b7838f2f814f1ca7c174d295b73e3d6b7b"
    ),
}


@overload
def download() -> Catalogue: ...
@overload
def download(name: str, folder: str | os.PathLike[str] | None = None) -> Path: ...
@checked
def download(name: str | None = None, folder: str | os.PathLike[str] | None = None) -> Path | Catalogue:
    """The path of a trained MLPerf Tiny model, kept in `folder` or the user's cache. With no name, the list of them."""
    if name is None:
        return Catalogue({key: f"{m.task.replace('_', ' ')}, {m.type} ({CREDIT})" for key, m in MODELS.items()})
    model = MODELS.get(name.removesuffix(".tflite")) if isinstance(name, str) else None
    if model is None:
        raise UsageError(f"There is no model {name!r} to download. Choose one of {', '.join(MODELS)}.")
    file = f"{name.removesuffix('.tflite')}.tflite"
    url = f"{ORIGIN}/{model.task}/trained_models/{file}"
    if sys.platform == "emscripten":
        raise DownloadError(f"This site asks nothing of the network. Save {url}, and drag it into the file browser.")
    import pooch  # which the site lacks

    path = Path(folder or pooch.os_cache("arenalab")).expanduser().absolute() / file
    if folder and path.is_file() and pooch.file_hash(str(path)) != model.sha256:
        raise UsageError(f"{path} is there already and is not the published model. Move it, or choose another folder.")
    return fetch(url, model.sha256, path, CREDIT, " The models in arenalab.example() need no network.")


def fetch(url: str, sha256: str, path: Path, credit: str, other_cure: str = "") -> Path:
    """`path`, downloaded unless it is there already."""
    import pooch
    from requests import RequestException

    def announced(url: str, draft: str, _: object) -> None:
        print(f"Downloading {path.name} ({credit}).")
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, draft, None)

    by_hand = f"Try again, or save {url} as {path} yourself.{other_cure}"
    try:
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, downloader=announced)
    except RequestException as error:
        answer = error.response
        cause = "the connection failed" if answer is None else f"the server answered {answer.status_code}"
        raise DownloadError(f"Cannot download {path.name}: {cause}. {by_hand}") from error
    except OSError as error:
        raise UsageError(f"Cannot write in {path.parent}: {error.strerror or error}. Give another folder.") from None
    except ValueError:
        cause = "what arrived has the wrong hash, so it was discarded. A proxy or a login page may be in the way"
        raise DownloadError(f"Cannot download {path.name}: {cause}. {by_hand}") from None
    return path
