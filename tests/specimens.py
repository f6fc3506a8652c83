"""Small datasets that are not faces: a blob at each landmark, on noise."""

import numpy as np

from dam_nbdev import Dataset, Face

KITE = np.array([-20 - 12j, 4 - 18j, 22 - 3j, 9 + 17j, -13 + 10j, -2 - 1j])


def specimens(count, mean=KITE, turn=0.1, missing=0.0, boxes=False, seed=0):
    """`count` pictures of the complex points `mean`, each bent a little, shifted, and turned by up to `turn`."""
    rng, mean, faces = np.random.default_rng(seed), np.asarray(mean, complex), []
    grid = np.arange(96) + 1j * np.arange(96)[:, None]
    for at in range(count):
        bent = mean * (1 + 0.06 * rng.normal() * np.sin(mean.real / 9 + mean.imag / 7))
        shape = bent * np.exp(complex(rng.normal(0, 0.04), rng.uniform(-turn, turn))) + 48 + 48j
        shape += complex(*rng.normal(0, 2, 2))
        looks = zip(
            shape, np.resize([100, -90, 60, -50, 80], len(shape)), np.resize([3, 4, 5], len(shape)), strict=True
        )
        blobs = sum(height * np.exp(-(abs((grid - point) / width) ** 2)) for point, height, width in looks)
        pixels = (120 + blobs + rng.normal(0, 2, grid.shape)).clip(0, 255).astype(np.uint8)
        points = np.column_stack([shape.real, shape.imag])
        box = np.r_[points.min(axis=0) - 9, points.max(axis=0) + 4] + rng.normal(0, 3, 4) if boxes else None
        points[2:][rng.random(len(points) - 2) < missing] = np.nan
        faces.append(Face(pixels, points, box, f"specimen_{at:02d}"))
    return Dataset(faces)
