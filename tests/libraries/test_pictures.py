"""torchvision's reading and writing of pictures."""

import io
import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torchvision import io as pictures

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 4), dtype=np.uint8)
ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
PICTURE = Image.fromarray(PIXELS)


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def png(values, colour_type, *extras, is_interlaced=False):
    """From an array of shape (height, width, channel), with these chunks before its pixels."""
    height, width, _ = values.shape
    passes = [values[y::down, x::across] for x, y, across, down in ADAM7] if is_interlaced else [values]
    chunks = [
        b"IHDR"
        + struct.pack(">IIBBBBB", width, height, 8 * values.itemsize, colour_type, 0, 0, is_interlaced),
        *extras,
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for part in passes for row in part)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def decoded(data, *arguments):
    return pictures.decode_image(torch.tensor(list(data), dtype=torch.uint8), *arguments).numpy()


def as_array(picture):
    return np.atleast_3d(picture).transpose(2, 0, 1)


@pytest.mark.parametrize("stored", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_any_png_is_read_in_any_mode(stored):
    data = saved(PICTURE.convert(stored), "PNG")
    for mode, name in {"GRAY": "L", "GRAY_ALPHA": "LA", "RGB": "RGB", "RGBA": "RGBA"}.items():
        expected = as_array(Image.open(io.BytesIO(data)).convert("RGBA").convert(name)).astype(int)
        # libpng truncates a luma, and Pillow rounds it.
        np.testing.assert_allclose(decoded(data, mode), expected, atol=int("GRAY" in mode), strict=False)


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_a_16_bit_png_keeps_every_bit(colour_type, channels):
    values = np.random.default_rng(1).integers(0, 1 << 16, (5, 7, channels)).astype(">u2")
    found = decoded(png(values, colour_type))
    assert found.dtype == np.uint16 and found.tolist() == as_array(values).tolist()


@pytest.mark.parametrize("dtype", ["u1", ">u2"])
@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_an_interlaced_png(colour_type, channels, dtype):
    values = np.random.default_rng(1).integers(0, 1 << 16, (9, 11, channels)).astype(dtype)
    assert decoded(png(values, colour_type, is_interlaced=True)).tolist() == as_array(values).tolist()


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_pictures_are_turned_upright_on_request(kind):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        data = saved(PICTURE.convert("RGB"), kind, exif=exif)
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        assert decoded(data, "RGB", True).tolist() == as_array(upright).tolist()
        assert decoded(data).shape == (3, 5, 7)


def test_only_exif_turns_a_picture():
    for options in ({"xmp": b'<a tiff:Orientation="6"/>'}, {"exif": b"Exif\0\0unreadable"}):
        assert decoded(saved(PICTURE.convert("RGB"), "JPEG", **options), "RGB", True).shape == (3, 5, 7)


def test_gray_is_the_luma_of_the_light_if_a_png_states_its_gamma():
    colours = np.uint8([[[255, 0, 0], [0, 0, 255], [9, 9, 9]]])
    assert decoded(png(colours, 2), "GRAY").tolist() == [[[76, 29, 9]]]
    for chunk in (b"sRGB\0", b"gAMA" + struct.pack(">I", 45455)):
        assert decoded(png(colours, 2, chunk), "GRAY").tolist() == [[[147, 95, 9]]]


def test_a_palette_has_its_transparency():
    data = png(np.uint8([[[0], [1]]]), 3, b"PLTE\1\2\3\4\5\6", b"tRNS\7")
    assert decoded(data, "RGBA")[:, 0].T.tolist() == [[1, 2, 3, 7], [4, 5, 6, 255]]


def test_cmyk_is_as_stored_or_as_seen():
    data = saved(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG", quality=100)
    assert decoded(data)[:, 0, 0].tolist() == [0, 255, 255, 255]
    assert decoded(data, "RGB")[:, 0, 0].tolist() == [0, 255, 255]


def test_a_png_fails_for_its_pixels_and_not_for_its_comments():
    data = png(PIXELS, 6, b"tEXta\0note", b"zTXta\0\0" + zlib.compress(bytes(1 << 22)))
    assert decoded(data.replace(b"note", b"nose")).tolist() == as_array(PIXELS).tolist()
    with pytest.raises(RuntimeError, match="damaged in its chunk 'IDAT'"):
        decoded(data[:-13] + bytes([data[-13] ^ 1]) + data[-12:])


def test_gif_and_webp():
    frames = [Image.new("RGB", (7, 5), colour) for colour in ("red", "blue")]
    found = decoded(saved(frames[0], "GIF", save_all=True, append_images=frames[1:]))
    assert found.tolist() == [as_array(frame).tolist() for frame in frames]
    assert decoded(saved(PICTURE, "WEBP", lossless=True, exact=True)).tolist() == as_array(PIXELS).tolist()


def test_files_come_back():
    ramp = (torch.arange(32) * 4 + torch.arange(3)[:, None, None] * 30).expand(3, 24, 32).byte()
    for pixels in (ramp, ramp[:1]):
        pictures.write_png(pixels, "a.png")
        pictures.write_jpeg(pixels, "a.jpg", quality=100)
        assert torch.equal(pictures.read_image("a.png"), pixels)
        assert (pictures.read_image("a.jpg").int() - pixels).abs().max() <= 3


def test_a_bad_file_is_a_runtime_error():
    whole = [saved(PICTURE.convert("RGB"), kind) for kind in ("PNG", "JPEG", "GIF", "WEBP")]
    for data in (b"", b"not a picture", *(data[:length] for data in whole for length in (13, -40))):
        with pytest.raises(RuntimeError, match="decode_"):
            decoded(data)
    with pytest.raises(RuntimeError, match="No such file"):
        pictures.read_file("absent.png")


def test_a_gif_that_ends_in_a_later_frames_header_is_a_runtime_error():
    whole = saved(Image.new("P", (2, 2)), "GIF")
    for ending in (b",\0\0\0", b",\0\0\0\0\2\0\2\0"):
        with pytest.raises(RuntimeError, match="decode_gif"):
            decoded(whole.removesuffix(b";") + ending)
