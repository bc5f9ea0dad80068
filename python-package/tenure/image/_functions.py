"""Functions of a picture, (height, width, channels). Sizes are (width, height)."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

from tenure import _native
from tenure import ndarray as nd
from tenure.base import ArgumentError, BadFileError, _Path
from tenure.ndarray import NDArray
from tenure.ndarray._indexing import is_floating
from tenure.util import _in_style

Size = Sequence[int]
Cropped = tuple[NDArray, tuple[int, int, int, int]]
_AUTOMATIC, _ANY = 9, 10
_CUBIC, _AREA = 2, 3


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """Decodes JPEG, PNG, BMP, TIFF or WebP into bytes: with `flag` in colour, or else grey."""
    picture = _native.image_decode(
        buf.asnumpy() if isinstance(buf, NDArray) else buf, 3 if flag else 1
    )
    picture = picture if to_rgb else picture.flip(2)
    result: NDArray = _in_style(picture) if out is None else picture.copyto(out)
    return result


def imread(
    filename: _Path, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None
) -> NDArray:
    with open(filename, "rb") as file:
        try:
            return imdecode(file.read(), flag, to_rgb, out)
        except BadFileError as error:
            raise BadFileError(f"cannot read {file.name!r}: {error}") from None


def imresize(src: NDArray, w: int, h: int, interp: int = 1, out: NDArray | None = None) -> NDArray:
    """`interp` is as in `nd.image.resize`; 9 chooses by the direction, and 10 at random."""
    if interp == _AUTOMATIC:
        signs = {(new > old) - (new < old) for new, old in zip((h, w), src.shape, strict=False)}
        interp = _CUBIC if signs == {1} else _AREA if signs == {-1} else 1
    return nd.image.resize(
        src, (w, h), interp=random.randrange(5) if interp == _ANY else interp, out=out
    )


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """Scales the shorter side to `size`."""
    height, width = src.shape[:2]
    shorter = min(height, width)
    return imresize(src, size * width // shorter, size * height // shorter, interp)


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """`size`, shrunk in proportion until it fits in `src_size`."""
    width: float = size[0]
    height: float = size[1]
    if src_size[1] < height:
        width, height = width * src_size[1] / height, src_size[1]
    if src_size[0] < width:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def fixed_crop(
    src: NDArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2
) -> NDArray:
    """A rectangle of the picture, resized if there is a `size`."""
    part = nd.image.crop(src, x0, y0, w, h)
    return (
        part if size is None or tuple(size) == (w, h) else imresize(part, size[0], size[1], interp)
    )


def _crop(src: NDArray, cut: Size, size: Size, interp: int, at_random: bool) -> Cropped:
    spare = src.shape[1] - cut[0], src.shape[0] - cut[1]
    left, top = (random.randint(0, room) if at_random else room // 2 for room in spare)
    box = left, top, cut[0], cut[1]
    return fixed_crop(src, *box, size, interp), box


def center_crop(src: NDArray, size: Size, interp: int = 2) -> Cropped:
    """The middle of the picture, and its (x, y, width, height). A small picture is scaled up."""
    return _crop(src, scale_down(src.shape[1::-1], size), size, interp, False)


def random_crop(src: NDArray, size: Size, interp: int = 2) -> Cropped:
    """Like `center_crop`, at a place that Python's `random` chooses."""
    return _crop(src, scale_down(src.shape[1::-1], size), size, interp, True)


def random_size_crop(
    src: NDArray, size: Size, area: Any, ratio: Sequence[float], interp: int = 2
) -> Cropped:
    """A part whose share of the area and whose width over height are in those ranges, resized."""
    height, width = src.shape[:2]
    least, most = area if isinstance(area, list | tuple) else (area, 1)
    for _ in range(10):
        side = math.sqrt(random.uniform(least, most) * height * width)
        stretch = math.exp(random.uniform(math.log(ratio[0]), math.log(ratio[1])) / 2)
        cut = round(side * stretch), round(side / stretch)
        if 0 < cut[0] <= width and 0 < cut[1] <= height:
            return _crop(src, cut, size, interp, True)
    return center_crop(src, size, interp)


def _as_floats(values: Any) -> Any:
    is_whole = isinstance(values, NDArray) and not is_floating(values)
    return values.astype("float32") if is_whole else values


def color_normalize(src: NDArray, mean: NDArray | None, std: NDArray | None = None) -> NDArray:
    """(src - mean) / std, of which either may be None. Integers become float32 first."""
    result: NDArray = _as_floats(src)
    if mean is not None:
        result = result - _as_floats(mean)
    if std is not None:
        result = result / _as_floats(std)
    return result


def copyMakeBorder(
    src: NDArray, top: int, bot: int, left: int, right: int, type: int = 0, value: float = 0
) -> NDArray:
    """Adds a border of OpenCV's type 0 (`value`), 1 (the edge) or 4 (mirrored about it)."""
    modes = {0: "constant", 1: "edge", 4: "reflect"}
    if type not in modes:
        raise ArgumentError(f"the border's type must be 0, 1 or 4, not {type}")
    return nd.pad(src, modes[type], (top, bot, left, right, 0, 0), value)


def imrotate(
    src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """Turns float32 (channels, height, width) pictures anticlockwise; a batch by an angle each.

    `zoom_in` leaves no empty corner, and `zoom_out` keeps the whole picture in view.
    """
    if zoom_in and zoom_out:
        raise ArgumentError("zoom_in and zoom_out exclude each other")
    batch = src.as_nd_ndarray().reshape((-1, *src.shape[-3:]))
    angle = nd.array(rotation_degrees, dtype=src.dtype).radians().broadcast_to(len(batch))
    cosine, sine = angle.cos(), angle.sin()
    height, width = batch.shape[2:]
    if min(height, width) < 2:
        raise ArgumentError(f"a picture to turn must be at least 2 by 2, not {height} by {width}")
    extent = abs(cosine) + abs(sine) * max(width / height, height / width)
    scale = extent if zoom_out else 1 / extent if zoom_in else 1
    aspect = (height - 1) / (width - 1)
    rows = cosine, -sine * aspect, sine * 0, sine / aspect, cosine, sine * 0
    grid = nd.GridGenerator(
        nd.stack(*(each * scale for each in rows), axis=1), "affine", (height, width)
    )
    return nd.reshape_like(nd.BilinearSampler(batch, grid), src)


def random_rotate(
    src: NDArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """`imrotate`, by a random angle for each picture."""
    low, high = angle_limits
    angles = nd.random.uniform(low, high, shape=len(src) if src.ndim == 4 else 1)
    return imrotate(src, angles, zoom_in, zoom_out)
