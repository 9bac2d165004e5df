"""`torch.ops.image`: reading and writing pictures, through Pillow, which torchvision depends on.

A picture is a tensor of shape (channel, height, width), and an encoded one is a vector of bytes.
"""

import contextlib
import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence, features

import tapegrad as tg
from tapegrad import Tensor

from ._defining import define

_UNCHANGED, _GRAY, _GRAY_ALPHA, _RGB, _RGB_ALPHA = range(5)  # torchvision's ImageReadMode
_ORIENTATION = 0x0112  # the EXIF tag
# Its value -> whether to swap the height and the width, and which dimensions to flip then.
_TURNS = {
    2: (False, [2]),
    3: (False, [1, 2]),
    4: (False, [1]),
    5: (True, []),
    6: (True, [2]),
    7: (True, [1, 2]),
    8: (True, [1]),
}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# Besides the critical chunks, only these bear on the pixels, and only if they come before them.
_PNG_EXTRAS = (b"tRNS", b"gAMA", b"sRGB", b"eXIf")
# What Pillow raises for a bad file. The last two come from a GIF that ends inside a later frame's header.
_FAULTS = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError, IndexError, struct.error)
_PPM_HEADER_BYTES = 64  # at most
_LUMA = (9794, 19234, 3740)  # libpng's weights of red, green and blue, in units of 2^-15

# glibc hands freed memory back to the system until it has seen a larger block freed, and our large tensors bypass it.
# Pillow would so get fresh pages for every picture, which takes as long as decoding it. This block is never touched.
np.empty(16 << 20, np.uint8)


def _bytes_of(name: str, data: Tensor) -> bytes:
    if data.dtype != tg.uint8 or data.dim() != 1 or not data.is_cpu:
        raise RuntimeError(
            f"{name}: needs a 1-dimensional uint8 tensor on the CPU, not {data.dtype} {tuple(data.shape)} on {data.device}"
        )
    return data.numpy().tobytes()


def _vector(data: bytes | memoryview) -> Tensor:
    return tg.from_numpy(np.frombuffer(data, np.uint8).copy())


@contextlib.contextmanager
def _reporting(name: str) -> Iterator[None]:
    """torchvision raises RuntimeError for whatever is wrong with a file, and loaders that skip bad files catch that."""
    try:
        yield
    except _FAULTS as error:
        raise RuntimeError(f"{name}: {error}") from error


@contextlib.contextmanager
def _opened(name: str, data: bytes, kind: str) -> Iterator[Image.Image]:
    with _reporting(name):
        try:
            picture = Image.open(io.BytesIO(data), formats=[kind])
        except OSError:
            raise ValueError(
                f"Unsupported image file: these {len(data)} bytes are no {kind}, or one that is truncated or damaged"
            ) from None
        with picture:
            yield picture


class _Filling:
    """A file whose bytes go into a vector."""

    def __init__(self, size: int) -> None:
        self.vector, self.end = tg.empty(size, dtype=tg.uint8, device="cpu"), 0
        self._memory = self.vector.numpy().data

    def write(self, data: bytes) -> None:
        self._memory[self.end : self.end + len(data)] = data
        self.end += len(data)


def _channels_first(picture: Image.Image) -> Tensor:
    if picture.mode not in ("L", "RGB"):
        return tg.from_numpy(np.atleast_3d(np.array(picture))).permute(2, 0, 1)
    # For NumPy, Pillow copies the whole picture three times, to fresh pages. A PPM file ends with the same bytes,
    # and is written in pieces that stay in the cache.
    picture.load()  # or `save` would take it for read-only, and copy it
    count = picture.height * picture.width * len(picture.mode)
    file: Any = _Filling(_PPM_HEADER_BYTES + count)
    picture.save(file, "PPM")
    pixels: Tensor = file.vector[file.end - count : file.end]
    return pixels.view(picture.height, picture.width, -1).permute(2, 0, 1)


def _upright(pixels: Tensor, picture: Image.Image) -> Tensor:
    exif = Image.Exif()  # `getexif` would take a turn from XMP too
    with contextlib.suppress(SyntaxError, struct.error):
        exif.load(picture.info.get("exif", b""))
    swaps, flips = _TURNS.get(exif.get(_ORIENTATION, 1), (False, []))
    pixels = pixels.transpose(1, 2) if swaps else pixels
    return pixels.flip(flips) if flips else pixels


def _gray(colours: Tensor, opaque: int, gamma: float) -> Tensor:
    """As libpng has it: the luma of the light itself, if the file says how that was encoded."""
    weights = tg.tensor(_LUMA, dtype=tg.int32, device="cpu")[:, None, None]
    if abs(gamma - 1) <= 0.05:  # then it truncates 8 bits, and rounds 16
        return ((colours * weights).sum(0, keepdim=True) + (0 if opaque == 255 else 1 << 14)) >> 15
    levels = tg.arange(opaque + 1, dtype=tg.float64, device="cpu") / opaque
    to_light, to_level = ((levels**power * opaque).round().int() for power in (1 / gamma, gamma))
    luma = ((to_light[colours.int()] * weights).sum(0, keepdim=True) + (1 << 14)) >> 15
    return tg.where((colours == colours[:1]).all(0), colours[:1], to_level[luma])


def _in_mode(pixels: Tensor, mode: int, opaque: int, gamma: float = 1) -> Tensor:
    """Gray or RGB, with or without alpha, in the mode that was asked for."""
    if mode not in range(5):
        raise ValueError(f"there is no ImageReadMode {mode}")
    if mode in (_UNCHANGED, len(pixels)):  # the others' numbers are those of their channels
        return pixels
    colours, alpha = (pixels, None) if len(pixels) % 2 else (pixels[:-1], pixels[-1:])
    if mode in (_RGB, _RGB_ALPHA):
        colours = colours.expand(3, -1, -1)
    elif len(colours) == 3:
        colours = _gray(colours, opaque, gamma).to(pixels.dtype)
    if mode in (_GRAY, _RGB):
        return colours.clone()
    return tg.cat([colours, tg.full_like(colours[:1], opaque) if alpha is None else alpha])


def _checked_png(data: bytes) -> bytes:
    """The chunks that bear on the pixels. Pillow would pass damaged pixels, and refuse a file for its comments."""
    if not data.startswith(_PNG_SIGNATURE):
        return data
    view, start, has_pixels = memoryview(data), len(_PNG_SIGNATURE), False
    chunks = [view[:start]]
    while start + 12 <= len(data):  # a chunk is its length, its name, its contents and a checksum
        length, name = struct.unpack_from(">I4s", data, start)
        chunk, start = view[start : start + length + 12], start + length + 12
        is_critical, is_sound = (
            name[:1].isupper(),
            zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:], "big"),
        )
        if name == b"IEND":
            break
        if is_critical and not is_sound:
            fault = "truncated" if start > len(data) else "damaged"
            raise RuntimeError(f"decode_png: the file is {fault} in its chunk {name.decode('latin-1')!r}")
        if is_critical or (is_sound and name in _PNG_EXTRAS and not has_pixels):
            chunks.append(chunk)
        has_pixels |= name == b"IDAT"
    return b"".join(chunks)


def _arguments_of(tile: Any) -> tuple[Any, ...]:
    """Those of a PNG's decoder: the pixels' layout and, in newer Pillows, a flag for an interlaced file."""
    return tile[3] if isinstance(tile[3], tuple) else (tile[3],)


def _unpacked_as(data: bytes, layout: str) -> Tensor:
    with _opened("decode_png", data, "PNG") as picture:
        tiles: Any = picture
        tiles.tile = [tile._replace(args=(layout, *_arguments_of(tile)[1:])) for tile in tiles.tile]
        return _channels_first(picture).int()


def _sixteen_bits(data: bytes, picture: Image.Image, layout: str) -> Tensor:
    """As int32. Pillow keeps only the high byte of a colour, so it is asked to unpack the file in other ways."""
    if layout == "I;16B":
        return _channels_first(picture).int()
    if layout == "LA;16B":
        both = _unpacked_as(data, "RGBA")
        return both[::2] * 256 + both[1::2]
    return _channels_first(picture).int() * 256 + _unpacked_as(data, layout.replace("16B", "16L"))


def decode_png(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    """A file with a palette gives its indices if the mode is UNCHANGED, and a 16-bit file gives uint16."""
    file = _checked_png(_bytes_of("decode_png", data))
    with _opened("decode_png", file, "PNG") as picture:
        tiles: Any = getattr(picture, "tile", None)
        if not tiles:
            raise ValueError("the file has no pixels")
        layout = _arguments_of(tiles[0])[0]
        is_deep = layout.endswith(";16B")
        if is_deep:
            pixels = _sixteen_bits(file, picture, layout)
        elif picture.mode == "P" and mode != _UNCHANGED:
            pixels = _channels_first(picture.convert("RGBA"))
        else:
            pixels = _channels_first(picture.convert("L") if picture.mode == "1" else picture)
        gamma = 1 / 2.2 if "srgb" in picture.info else picture.info.get("gamma") or 1
        pixels = _in_mode(pixels, mode, 65535 if is_deep else 255, gamma)
        pixels = _upright(pixels, picture) if apply_exif_orientation else pixels
        return pixels.to(tg.uint16) if is_deep else pixels


def decode_jpeg(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    if mode not in (_UNCHANGED, _GRAY, _RGB):
        raise RuntimeError(
            "decode_jpeg: The provided mode is not supported for JPEG files, which have no alpha"
        )
    with _opened("decode_jpeg", _bytes_of("decode_jpeg", data), "JPEG") as picture:
        if mode == _GRAY:
            picture.draft("L", picture.size)  # the file's own luma
        wanted = {_GRAY: "L", _RGB: "RGB"}.get(mode, picture.mode)
        pixels = _channels_first(picture if wanted == picture.mode else picture.convert(wanted))
        if wanted == "CMYK":
            pixels = 255 - pixels  # the file's values, which Pillow has inverted
        return _upright(pixels, picture) if apply_exif_orientation else pixels


def decode_gif(data: Tensor) -> Tensor:
    """RGB, with the frames in front if there are several. What is transparent has the background's colour."""
    with _opened("decode_gif", _bytes_of("decode_gif", data), "GIF") as picture:
        palette, start = picture.getpalette() or [], 3 * picture.info.get("background", 0)
        background = _vector(bytes(palette[start : start + 3] or 3))[:, None, None]
        frames = (_channels_first(frame.convert("RGBA")) for frame in ImageSequence.Iterator(picture))
        return tg.stack([tg.where(frame[3] > 0, frame[:3], background) for frame in frames]).squeeze(0)


def decode_webp(encoded_data: Tensor, mode: int) -> Tensor:
    with _opened("decode_webp", _bytes_of("decode_webp", encoded_data), "WEBP") as picture:
        if getattr(picture, "is_animated", False):
            raise ValueError("Animated webp files are not supported")
        return _in_mode(_channels_first(picture), mode, 255)


def decode_image(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    start = _bytes_of("decode_image", data[:12] if data.dim() == 1 else data)
    if start.startswith(b"\xff\xd8\xff"):
        return decode_jpeg(data, mode, apply_exif_orientation)
    if start.startswith(b"\x89PNG"):
        return decode_png(data, mode, apply_exif_orientation)
    if start.startswith(b"GIF8"):
        return decode_gif(data)
    if start.startswith(b"RIFF") and start.endswith(b"WEBP"):
        return decode_webp(data, mode)
    raise RuntimeError(
        f"decode_image: Unsupported image file, which starts with {start!r}; it reads JPEG, PNG, GIF and WebP"
    )


def decode_jpegs_cuda(encoded_images: list[Tensor], mode: int, device: tg.device) -> list[Tensor]:
    return [decode_jpeg(data, mode).to(device) for data in encoded_images]


def _encoded(name: str, pixels: Tensor, kind: str, **options: int) -> Tensor:
    if pixels.dtype != tg.uint8 or pixels.dim() != 3 or len(pixels) not in (1, 3):
        raise RuntimeError(
            f"{name}: needs uint8 of shape (1 or 3, H, W), not {pixels.dtype} {tuple(pixels.shape)}"
        )
    file = io.BytesIO()
    with _reporting(name):
        Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).cpu().contiguous().numpy()).save(
            file, kind, **options
        )
    return _vector(file.getbuffer())


def encode_png(data: Tensor, compression_level: int) -> Tensor:
    if compression_level not in range(10):
        raise RuntimeError(
            f"encode_png: Compression level should be between 0 and 9, not {compression_level}"
        )
    return _encoded("encode_png", data, "PNG", compress_level=compression_level)


def encode_jpeg(data: Tensor, quality: int) -> Tensor:
    return _encoded("encode_jpeg", data, "JPEG", quality=quality)


def encode_jpegs_cuda(decoded_images: list[Tensor], quality: int) -> list[Tensor]:
    return [encode_jpeg(pixels, quality).to(pixels.device) for pixels in decoded_images]


def read_file(filename: str) -> Tensor:
    with _reporting("read_file"):
        if not (data := Path(filename).read_bytes()):
            raise ValueError(f"Expected a non empty file, but {filename!r} is empty")
    return _vector(data)


def write_file(filename: str, data: Tensor) -> None:
    with _reporting("write_file"):
        Path(filename).write_bytes(_bytes_of("write_file", data))


def _jpeg_version() -> int:
    return round(10 * float(features.version_codec("jpg") or -0.1))


def _is_compiled_against_turbo() -> bool:
    return bool(features.check_feature("libjpeg_turbo"))


for _function in (
    *(decode_png, decode_jpeg, decode_gif, decode_webp, decode_image, decode_jpegs_cuda),
    *(
        encode_png,
        encode_jpeg,
        encode_jpegs_cuda,
        read_file,
        write_file,
        _jpeg_version,
        _is_compiled_against_turbo,
    ),
):
    define("image", _function.__name__, _function)
