"""A picture as every provider takes it: upright, opaque, and small enough."""

import base64
import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from goalgraph.models.content import Block
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import count, one_line
from goalgraph.tools.formats import PICTURES

_LONGEST_SIDE = 1_568
_MOST_SENT_PIXELS = 1_200_000
"""About `USUAL_PICTURE_TOKENS`, which is what a window allows for a picture."""
_MOST_SENT_BYTES = 500_000
_JPEG_QUALITIES = (90, 75, 50, 30, 10)
_MOST_DECODED_PIXELS = 80_000_000
"""A small file can unpack to more than the machine's memory."""
_TOO_LARGE = f"it has over {_MOST_DECODED_PIXELS // 1_000_000} million pixels. Scale it down with a command"
_NEARLY_WHITE = 200
_one_at_a_time = threading.Lock()


class Picture(NamedTuple):
    """What a model is sent, and a sentence on how that differs from the file."""

    block: Block
    description: str


def picture_in(data: bytes, frame: int = 1) -> Picture:
    """Raises Refused. `frame` is one of an animation, or a page of a TIFF."""
    with _decoding(), Image.open(io.BytesIO(data), formats=list(PICTURES)) as image:
        _refuse_too_large(image)
        frames = getattr(image, "n_frames", 1)
        if frame > frames:
            raise Refused(f"It has only {count(frames, 'frame')}.")
        image.seek(frame - 1)
        block, description = _prepared(image)
    if frames > 1:
        description += f" This is frame {frame} of {frames}; `offset` picks another."
    return Picture(block, description)


def picture_of(image: Image.Image) -> Picture:
    """Raises Refused."""
    with _decoding():
        return _prepared(image)


@contextmanager
def _decoding() -> Iterator[None]:
    """The lock bounds the memory in use, and warnings' filters are not a thread's own."""
    with _one_at_a_time, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        try:
            yield
        except Refused:
            raise
        except Image.DecompressionBombError:
            raise Refused(f"The picture cannot be shown: {_TOO_LARGE}.") from None
        except UnidentifiedImageError:
            raise Refused("The picture cannot be shown: it is broken, or of an unusual kind.") from None
        except Exception as failure:  # each decoder has its own
            raise Refused(f"The picture cannot be shown: it is broken ({one_line(str(failure))}).") from None


def _refuse_too_large(image: Image.Image) -> None:
    if image.width * image.height > _MOST_DECODED_PIXELS:
        raise Refused(f"The picture cannot be shown: {_TOO_LARGE}.")


def _prepared(original: Image.Image) -> Picture:
    _refuse_too_large(original)
    image = _in_eight_bits(ImageOps.exif_transpose(original))
    description = f"A picture of {image.width}x{image.height} pixels."
    scale = min(_LONGEST_SIDE / max(image.size), math.sqrt(_MOST_SENT_PIXELS / (image.width * image.height)))
    if scale < 1:
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
        description += f" It is scaled to {image.width}x{image.height}; for fine detail, crop it with a command."
    if image.mode == "RGBA" and image.getchannel("A").getextrema()[0] != 255:
        background = _background_for(image)
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image)
        description += f" Its transparent parts are shown {background}."
    kind, data = _encoded(image.convert("RGB"), is_photo=original.format in ("JPEG", "MPO"))
    return Picture({"type": "image", "mime_type": kind, "base64": base64.b64encode(data).decode()}, description)


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """RGB or RGBA. Pillow would clip deeper greys to white, so their range is stretched first."""
    if image.mode.startswith(("I", "F")):
        image = image.convert("F")
        darkest, lightest = cast(tuple[float, float], image.getextrema())
        factor = 255 / ((lightest - darkest) or 1)
        image = image.point(lambda value: (value - darkest) * factor).convert("L")
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _background_for(image: Image.Image) -> str:
    """Some servers drop transparency and others fill it with black. On white, a white logo would vanish."""
    visible = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    return "black" if visible.count[0] and visible.extrema[0][0] > _NEARLY_WHITE else "white"


def _encoded(image: Image.Image, *, is_photo: bool) -> tuple[str, bytes]:
    """Without loss where that is small enough, and without metadata, such as where a photo was taken."""
    image.info.clear()
    if not is_photo:
        data = _saved(image, "PNG")
        if len(data) <= _MOST_SENT_BYTES:
            return "image/png", data
    for quality in _JPEG_QUALITIES:
        data = _saved(image, "JPEG", quality=quality)
        if len(data) <= _MOST_SENT_BYTES:
            break
    return "image/jpeg", data


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()
