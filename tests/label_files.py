"""Small pictures and label files for the tests of the formats."""

import numpy as np
from hypothesis import settings
from PIL import ExifTags, Image

from dam_nbdev import Face, Scheme, load_dataset, save_dataset
from dam_nbdev.formats.catalogue import FORMATS

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=15)
SHAPE = np.array([[10.5, 20], [30, 40.25], [50, 5]])


def picture(path, size=(100, 60)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size).save(path, "PNG")
    return path


def saved(tmp_path, format, name="a.png"):
    """A small dataset in `format`: the path to load, and one of its label files."""
    shape = np.resize(SHAPE, (98 if format == "wflw" else 3, 2))
    scheme = Scheme(3, ["tip", "base", "mid"], [[0, 1]], [[2]]) if len(shape) == 3 else None
    extras = {"scale": 0.1, "confidence": 0.5, "hidden": [1], "outlines": [[[1, 2]]], "label": "wing"}
    pictures = [picture(tmp_path / own) for own in (name, "b.png")]
    faces = [Face(own, shape + at, (1, 2, 70, 50), extras=extras, scheme=scheme) for at, own in enumerate(pictures)]
    kind = FORMATS[format]
    path = tmp_path if kind.per_face else tmp_path / f"labels{kind.suffixes[0]}"
    save_dataset(faces, path, format)
    return path, (tmp_path / name).with_suffix(kind.suffixes[0]) if kind.per_face else path


def table(tmp_path, text, suffix=".csv"):
    picture(tmp_path / "a.png")
    (tmp_path / f"labels{suffix}").write_text(text, encoding="utf-8")
    return load_dataset(tmp_path / f"labels{suffix}")


def turned_picture(path, orientation=6):
    """A JPEG that stores 100 × 60 pixels, all black but for a spot at (10, 20)."""
    stored, note = Image.new("L", (100, 60)), Image.Exif()
    stored.putpixel((10, 20), 255)
    note[ExifTags.Base.Orientation] = orientation
    stored.save(path, exif=note, quality=95)
    return path
