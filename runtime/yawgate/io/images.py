"""Decodes, converts and encodes still images."""

import io
import os
import warnings
from typing import BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import InputError, describe_error
from ..extras import import_extra
from .files import PathLike, write_atomically

GrayImage: TypeAlias = NDArray[np.uint8]
ColorImage: TypeAlias = NDArray[np.uint8]
"""RGB, (h, w, 3)."""
ImageLike: TypeAlias = PathLike | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 120_000_000
JPEG_QUALITY = 92
"""Of 100. Above it, the file grows and a face gains nothing visible."""
_LUMA_WEIGHTS = np.array([19595, 38470, 7471], np.float32) / 65536
"""Pillow's fixed-point weights. They are exact in float32, so both conversions agree."""
_MAX_MATMUL_SIZE = 60_000
"""Bytes. Below this, as for a head's crop, numpy is faster than a round trip through Pillow."""
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_HEIF_SUFFIXES = ".heic", ".heif", ".hif"


def check_size(width: int, height: int, name: object = "the image") -> None:
    """Raise InputError, with `name`, for a size of no pixels or over `MAX_PIXELS`."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width}x{height} is {_TOO_LARGE}")
    if width <= 0 or height <= 0:
        raise InputError(f"{name}: it has no pixels")


def open_image(path: PathLike, mode: str | None = None) -> Image.Image:
    """Decode a file to an upright image, converted to `mode` ("L", "RGB" or "RGBA") if given.

    Raises:
        InputError: The file is missing, damaged, too large or no image.
    """
    if os.fspath(path).lower().endswith(_HEIF_SUFFIXES):
        import_extra("pillow_heif", "video", f"{path}: reading HEIC").register_heif_opener()
    try:
        # Given a path, Pillow maps an uncompressed TIFF, and scrambles one that EXIF turns.
        with open(path, "rb") as file:
            return _decode_image(file, path, mode)
    except InputError:
        raise
    except UnidentifiedImageError:
        cause = "the file is empty" if os.path.getsize(path) == 0 else "not a known image format"
        raise InputError(f"{path}: {cause}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: {_TOO_LARGE}") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged files
        raise InputError(f"{path}: {describe_error(error)}") from error


def _decode_image(file: BinaryIO, name: PathLike, mode: str | None) -> Image.Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow's own size limit, and damaged EXIF tags
        with Image.open(file) as image:
            check_size(*image.size, name=name)
            if mode == "L":
                image.draft("L", None)  # a JPEG then skips its color planes
            ImageOps.exif_transpose(image, in_place=True)
            return _convert_mode(image, mode) if mode else image


def _convert_mode(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip at 255. Integer images have 16 bits, and float ones span 0 to 1.
        scale = 255 if image.mode == "F" else 255 / 65535
        levels = np.nan_to_num(np.asarray(image, np.float32)) * scale
        image = Image.fromarray(levels.clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data and mode != "RGBA":
        background = Image.new("RGBA", image.size, "lightgrey")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    if image.mode == "LAB":
        image = image.getchannel("L")
    return image if image.mode == mode else image.convert(mode)


def to_pixels(image: ImageLike) -> NDArray[np.uint8]:
    """Return `image` as a uint8 array, grey (h, w) or color (h, w, 3 or 4), without a copy.

    Raises:
        InputError: `image` has another type, dtype or shape, or cannot be decoded.
    """
    if isinstance(image, np.ndarray):
        if image.ndim == 3 and image.shape[2] == 1:
            image = image[:, :, 0]
        if image.dtype != np.uint8:
            raise InputError(f"an image array must be uint8, not {image.dtype}")
        if image.ndim != 2 and image.shape[2:] not in ((3,), (4,)):
            raise InputError(f"an image array must be (h, w) or (h, w, 3), not {image.shape}")
        check_size(image.shape[1], image.shape[0])
        return image
    if isinstance(image, Image.Image):
        check_size(*image.size)
        try:
            return np.asarray(_convert_mode(ImageOps.exif_transpose(image), "L"))
        except (OSError, ValueError) as error:
            raise InputError(f"the image cannot be decoded: {describe_error(error)}") from error
    if isinstance(image, str | os.PathLike):
        return np.asarray(open_image(image, "L"))
    kind = type(image).__name__
    raise InputError(f"an image must be a path, a Pillow image or a uint8 array, not {kind}")


def to_gray(pixels: NDArray[np.uint8]) -> GrayImage:
    """Return the BT.601 luma of RGB or RGBA pixels. Grey pixels are returned as they are."""
    if pixels.ndim == 2:
        return pixels
    if pixels.size > _MAX_MATMUL_SIZE:
        return np.asarray(Image.fromarray(pixels).convert("L"))
    luma = pixels[..., :3].astype(np.float32) @ _LUMA_WEIGHTS
    luma += 0.5
    gray: GrayImage = luma.astype(np.uint8)
    return gray


def encode_jpeg(image: Image.Image | NDArray[np.uint8], quality: int = JPEG_QUALITY) -> bytes:
    """Return a grey or RGB image as a JPEG file's bytes. `quality` is from 1 to 100."""
    file = io.BytesIO()
    file.name = "image.jpg"  # given a suffix, Pillow imports one codec; given a format, five
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, quality=quality)
    return file.getvalue()


def save_image(image: Image.Image, path: PathLike) -> None:
    """Write `image` atomically, in the format of the suffix. Raises InputError on failure."""
    kind = Image.registered_extensions().get(os.path.splitext(path)[1].lower())
    if kind not in ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "PDF"):
        raise InputError(f"cannot write {path}: give it an image's suffix, such as .png")
    with write_atomically(path) as scratch:
        image.save(scratch, kind, **({"quality": JPEG_QUALITY} if kind == "JPEG" else {}))
