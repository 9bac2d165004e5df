"""The decoders behind `torchvision.io`."""

import io
import zlib

import numpy as np
from PIL import Image

import tapegrad as tg
from tapegrad.compat.torchvision import image

from .target import Target

FORMATS = {
    "PNG": ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"),
    "JPEG": ("L", "RGB", "CMYK"),
    "GIF": ("P",),
    "WEBP": ("RGB", "RGBA"),
}


def _with_checksums(file: bytes) -> bytes:
    """A PNG file in which each chunk's checksum is right, since damage would not get past those."""
    if not file.startswith(b"\x89PNG"):
        return file
    mended, start = bytearray(file), 8
    while (end := start + 8 + int.from_bytes(file[start : start + 4], "big")) + 4 <= len(file):
        mended[end : end + 4] = zlib.crc32(file[start + 4 : end]).to_bytes(4, "big")
        start = end + 4
    return bytes(mended)


def _read(data: bytes) -> None:
    """The first byte chooses the mode."""
    Image.MAX_IMAGE_PIXELS = 1 << 20  # Pillow's own limit allows gigabytes
    file = tg.tensor(list(_with_checksums(data[1:])), dtype=tg.uint8)
    image.decode_image(file, sum(data[:1]) % 5, apply_exif_orientation=True).clone()


def _seeds() -> list[bytes]:
    colours = Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3) * 3)
    turned, seeds = Image.Exif(), []
    turned[0x0112] = 6
    for kind, modes in FORMATS.items():
        frames = {"save_all": True, "append_images": [colours.rotate(90)]} if kind == "GIF" else {}
        for mode in modes:
            file = io.BytesIO()
            (colours.convert("L") if mode == "I;16" else colours).convert(mode).save(
                file, kind, exif=turned, **frames
            )
            seeds += [bytes([wanted]) + file.getvalue() for wanted in (0, 1, 3)]
    return seeds


# As torchvision's own decoders do, they raise RuntimeError for whatever is wrong with a file.
TARGETS = {"pictures": Target(_read, (RuntimeError,), _seeds, "torchvision/image|PIL/", longest=2000)}
