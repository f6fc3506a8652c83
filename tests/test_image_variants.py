"""The same picture gives the same landmarks, however it is stored."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import dam_nbdev as dam
from dam_nbdev.core.images import as_pixels, image_size, to_bytes, turn_upright
from dam_nbdev.core.metrics import nme


@pytest.fixture(scope="module")
def model():
    return dam.load()


@pytest.fixture(scope="module")
def face():
    """A face in a picture that is not square, so that a turn cannot go unnoticed."""
    (face,) = dam.synthetic_faces(1, size=160)
    return face.replace(image=np.ascontiguousarray(face.image[:, :150]))


def assert_same_fit(model, face, image, within=0.3):
    expected = model.align(face.image, box=face.box)
    assert nme(expected.landmarks, face.landmarks) < 8
    for start in ({"box": face.box}, {"shape": face.landmarks}):
        fit, expected = model.align(image, **start), model.align(face.image, **start)
        assert nme(fit.landmarks, expected.landmarks) < within
        assert abs(fit.confidence - expected.confidence) < 0.05


def read_only(pixels):
    pixels = pixels.copy()
    pixels.flags.writeable = False
    return pixels


ARRAYS = {
    "(h, w, 1)": lambda grey: grey[..., None],
    "grey with alpha": lambda grey: np.dstack([grey, np.full_like(grey, 255)]),
    "RGB": lambda grey: np.dstack([grey] * 3),
    "RGBA": lambda grey: np.dstack([grey] * 3 + [np.full_like(grey, 255)]),
    "16 bits": lambda grey: grey.astype(np.uint16) * 257,
    "16 bits, big-endian": lambda grey: (grey.astype(np.uint16) * 257).astype(">u2"),
    "12 bits in 16": lambda grey: grey.astype(np.uint16) * 16,
    "int64": lambda grey: grey.astype(np.int64),
    "floats to 1": lambda grey: grey / 255,
    "float32 RGB to 1": lambda grey: np.dstack([grey / np.float32(255)] * 3),
    "floats to 255": lambda grey: grey.astype(np.float32),
    "read-only": read_only,
    "strided": lambda grey: grey.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "negative strides": lambda grey: np.dstack([grey[::-1]] * 3)[::-1, :, ::-1],
    "Fortran order": np.asfortranarray,
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(model, face, name):
    pixels = ARRAYS[name](face.image)
    before = pixels.copy()
    assert_same_fit(model, face, pixels)
    assert_array_equal(pixels, before)


@pytest.mark.parametrize(
    "mode, suffix",
    [("L", "bmp"), ("LA", "png"), ("P", "gif"), ("RGB", "PNG"), ("RGBA", "png"), ("CMYK", "tif"), ("F", "tif")],
)
def test_modes_in_files_and_in_pillow(model, face, tmp_path, mode, suffix):
    picture = Image.fromarray(face.image).convert(mode)
    picture.save(tmp_path / f"é 1.{suffix}")
    assert_same_fit(model, face, picture)
    assert_same_fit(model, face, str(tmp_path / f"é 1.{suffix}"))


@pytest.mark.parametrize("factor, suffix", [(257, "png"), (16, "png"), (16, "tif")])
def test_deep_files(model, face, tmp_path, factor, suffix):
    Image.fromarray(face.image.astype(np.uint16) * factor).save(tmp_path / f"deep.{suffix}")
    assert_same_fit(model, face, tmp_path / f"deep.{suffix}")


STORED_AS = {
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).T,
    8: lambda upright: np.rot90(upright, -1),
}


@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_rotations(model, face, tmp_path, orientation):
    exif, file = Image.Exif(), tmp_path / "turned.JPG"
    exif[0x0112] = orientation
    Image.fromarray(STORED_AS[orientation](face.image)).save(file, quality=100, exif=exif)
    with Image.open(file) as picture:
        assert_same_fit(model, face, picture, within=0.6)
    dam.save_dataset([face.replace(image=file)], tmp_path / "labels.tps")
    assert_same_fit(model, face, dam.load_dataset(tmp_path)[0].image, within=0.6)


@pytest.mark.parametrize("width", [24, 3000])
def test_tiny_and_huge_faces(model, face, width):
    size = np.rint(np.array([150, 160]) * width / np.ptp(face.landmarks[:, 0])).astype(int)
    picture = np.asarray(Image.fromarray(face.image).resize(tuple(size), Image.Resampling.BILINEAR))
    shape, box = (
        (np.reshape(points, (-1, 2)) + 0.5) * size / (150, 160) - 0.5 for points in (face.landmarks, face.box)
    )
    assert nme(model.align(picture, box=box.ravel()).landmarks, shape) < 8


def test_a_face_partly_outside(model, face):
    cut = int(face.landmarks[:, 0].min() + 0.15 * np.ptp(face.landmarks[:, 0]))
    fit = model.align(face.image[:, cut:], box=np.subtract(face.box, (cut, 0, cut, 0)))
    assert nme(fit.landmarks + (cut, 0), face.landmarks) < 8


def test_only_the_region_of_the_face_is_checked(model, face):
    wide = np.pad(face.image / 255, ((0, 0), (0, 2000)), mode="edge")
    wide[:, -1] = np.nan
    assert_same_fit(model, face, wide, within=0.6)


@pytest.mark.parametrize(
    "image, box, message",
    [
        (np.full((99, 99), np.nan), (9, 9, 80, 80), "NaN"),
        (np.zeros((0, 99)), (9, 9, 80, 80), "empty"),
        (np.zeros((99, 99)), (9, 9, 9, 80), "no area"),
        (np.broadcast_to(np.uint8(0), (16_000, 16_000)), (9, 9, 80, 80), "250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_clear_errors(model, image, box, message):
    with pytest.raises(dam.InputError, match=message):
        model.align(image, box=box)


def test_a_blank_picture_has_no_face(model):
    assert model.align(np.full((99, 99), 128, np.uint8), box=(9, 9, 80, 80)).confidence < 0.5


COLOURS = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
TWELVE_BITS = np.rint(COLOURS * (4095 / 255)).astype(np.uint16)
GREYS = COLOURS[..., 0]
DEEP_TIFFS = {
    "12-bit colour": (TWELVE_BITS, {}, COLOURS),
    "LZW, big-endian": (TWELVE_BITS, {"compression": "lzw", "predictor": True, "byteorder": ">"}, COLOURS),
    "planes": (np.moveaxis(TWELVE_BITS, 2, 0), {"planarconfig": "separate"}, COLOURS),
    "alpha, BigTIFF": (np.dstack([TWELVE_BITS, np.full((24, 40), 65535, np.uint16)]), {"bigtiff": True}, COLOURS),
    "float colour": (COLOURS / np.float32(255), {"compression": "zlib", "predictor": True}, COLOURS),
    "double grey": (GREYS / 255, {"photometric": "minisblack"}, GREYS),
    "white is zero, 8 bits": (255 - GREYS, {"photometric": "miniswhite"}, GREYS),
    "white is zero, 12 bits": (4095 - TWELVE_BITS[..., 0], {"photometric": "miniswhite"}, GREYS),
    "white is zero, 16 bits": (65535 - GREYS * np.uint16(257), {"photometric": "miniswhite"}, GREYS),
    **{
        f"orientation {number}": (
            store(TWELVE_BITS[..., 0]),
            {"photometric": "minisblack", "extratags": [(274, "H", 1, number)]},
            GREYS,
        )
        for number, store in STORED_AS.items()
    },
}


@pytest.mark.parametrize("name", DEEP_TIFFS)
def test_a_deep_tiff_is_its_8_bit_twin(tmp_path, name):
    stored, options, expected = DEEP_TIFFS[name]
    tifffile.imwrite(tmp_path / "scan.jpg", stored, **{"photometric": "rgb"} | options)
    assert_array_equal(to_bytes(as_pixels(tmp_path / "scan.jpg")), expected)
    assert image_size(tmp_path / "scan.jpg") == (40, 24)


@pytest.mark.parametrize("channels, expected", [([0, 1, 2], COLOURS), ([0, 1, 2, 0], COLOURS), ([0, 1], GREYS)])
def test_a_deep_png_is_its_8_bit_twin(tmp_path, channels, expected):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(TWELVE_BITS[..., channels].copy()))
    assert_array_equal(to_bytes(as_pixels(tmp_path / "deep.png")), expected)


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, imagecodecs.tiff_encode])
def test_a_deep_file_that_is_cut_short_is_named(tmp_path, encode):
    whole = encode(TWELVE_BITS)
    for length in 6, 30, 150, len(whole) // 2:
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(dam.InputError, match="cut"):
            as_pixels(tmp_path / "cut")


@pytest.mark.parametrize("orientation", STORED_AS)
def test_turn_upright(orientation):
    assert_array_equal(turn_upright(STORED_AS[orientation](GREYS), orientation), GREYS)


def test_heic_is_known_by_its_content_and_pillow_stays_as_it_was(model, face, tmp_path, monkeypatch):
    pillow_heif.from_pillow(Image.fromarray(face.image).convert("RGB")).save(tmp_path / "phone.jpg", quality=95)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name != "HEIF"])  # imageio registers it
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)
    assert_same_fit(model, face, tmp_path / "phone.jpg", within=0.6)
    assert image_size(tmp_path / "phone.jpg") == (150, 160)
    assert Image.MAX_IMAGE_PIXELS == 1000 and "HEIF" not in Image.OPEN


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
def test_a_jpeg_may_lack_its_end_marker_but_no_more(face, tmp_path, options):
    stream, file = io.BytesIO(), tmp_path / "camera.jpg"
    Image.fromarray(face.image).save(stream, "jpeg", quality=90, **options)
    whole = stream.getvalue()
    for missing in 1, 2:
        file.write_bytes(whole[:-missing])
        assert_array_equal(as_pixels(file), Image.open(stream))
    for length in range(100, len(whole) - 8, 97):
        file.write_bytes(whole[:length])
        with pytest.raises(dam.InputError, match="camera.jpg"):
            as_pixels(file)
