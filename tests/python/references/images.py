import colorsys
import math

import numpy as np
from scipy import ndimage

from references.basic import deconvolution, transposed
from references.tables import DISTRIBUTIONS, REFERENCES, reference

GREY = np.array([0.299, 0.587, 0.114])
LIGHTS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [55.46, 4.794, 1.148]


def cubic(t):
    near, far = 1.25 * t**3 - 2.25 * t**2 + 1, -0.75 * t**3 + 3.75 * t**2 - 6 * t + 3
    return np.where(t < 1, near, far * (t < 2))


@reference("_resample")
def resample(x, axis, size, method):
    old = x.shape[axis]
    new, sources = np.arange(size)[:, None], np.arange(-4, old + 4)
    centres = (
        new * (old - 1) / (size - 1) if method == "corners" else (new + 0.5) * old / size - 0.5
    )
    distance = abs(centres - sources)
    overlap = np.minimum((sources + 1) * size, (new + 1) * old) - np.maximum(
        sources * size, new * old
    )
    weights = {
        "nearest": sources == new * old // size,
        "area": np.maximum(overlap, 0),
        "adaptive": overlap > 0,
        "cubic": cubic(distance),
        "lanczos": np.sinc(distance) * np.sinc(distance / 4) * (distance < 4),
    }.get(method, np.maximum(1 - distance, 0))
    padded = x.take(sources, axis, mode="clip")
    return np.moveaxis(np.tensordot(weights / weights.sum(1)[:, None], padded, (1, axis)), 0, axis)


def resized(x, sizes, method, axis=2):
    return resample(resample(x, axis, sizes[0], method), axis + 1, sizes[1], method)


@reference("_contrib_AdaptiveAvgPooling2D")
def adaptive(x, output_size=1):
    with np.errstate(all="ignore"):
        return resized(x, np.broadcast_to(output_size, 2), "adaptive")


@reference("_contrib_BilinearResize2D")
def bilinear(x, height=0, width=0, scale_height=0, scale_width=0, mode="", align_corners=True):
    sizes = height or x.shape[2] * scale_height, width or x.shape[3] * scale_width
    sizes = [side | 1 for side in x.shape[2:]] if mode == "to_odd_up" else sizes
    return resized(x, sizes, "corners" if align_corners else "linear")


@reference("_image_resize")
def resize(x, size, keep_ratio=False, interp=1):
    old = np.array(x.shape[-3:-1])
    sizes = old * size // old.min() if keep_ratio else np.broadcast_to(size, 2)[::-1]
    return resized(x, sizes, ["nearest", "linear", "cubic", "area", "lanczos"][interp], x.ndim - 3)


@reference("_resample_bytes")
def resize_bytes(x, height, width, method):
    return resized(x, (height, width), method, x.ndim - 3).astype("uint8")


@reference("UpSampling")
def upsample(x, *others, scale, sample_type, **_):
    if sample_type == "bilinear":
        window = {"kernel": (4, 4), "stride": (2, 2), "pad": (1, 1)}
        return deconvolution(x, *others, num_filter=2, num_group=2, **window)
    sizes = np.array(x.shape[2:]) * scale
    return np.concatenate([resized(each, sizes, "nearest") for each in (x, *others)], 1)


def interpolate(plane, rows, columns, mode):
    return ndimage.map_coordinates(plane, [rows, columns], order=1, mode=mode)


@reference("BilinearSampler")
def sample(x, grid):
    points = (grid[:, ::-1] + 1) / 2 * (np.array(x.shape[2:]) - 1)[:, None, None]
    pairs = zip(x, points, strict=True)
    return np.array([[interpolate(p, *at, "grid-constant") for p in image] for image, at in pairs])


@reference("GridGenerator")
def make_grid(data, transform_type, target_shape=None):
    height, width = target_shape or data.shape[2:]
    plain = np.array(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)))
    if transform_type == "warp":
        return plain + data * 2 / np.reshape([width - 1, height - 1], (2, 1, 1))
    return np.tensordot(data.reshape(-1, 2, 3), [*plain, np.ones((height, width))], 1)


def overlap(a, b):
    """Of two boxes, each (x, y, width, height)."""
    high, low = (
        np.minimum(a[:2] + a[2:] / 2, b[:2] + b[2:] / 2),
        np.maximum(a[:2] - a[2:] / 2, b[:2] - b[2:] / 2),
    )
    shared = np.maximum(high - low, 0).prod()
    return shared / (a[2:].prod() + b[2:].prod() - shared)


@reference("_surviving_boxes")
def survivors(boxes, overlap_thresh, valid_thresh=0, topk=None, in_format="center"):
    kept = []
    for index in np.argsort(-boxes[:, 1], kind="stable")[:topk]:
        overlaps = [overlap(boxes[index, 2:], boxes[other, 2:]) for other in kept]
        if boxes[index, 1] > valid_thresh and max(overlaps, default=0) <= overlap_thresh:
            kept.append(index)
    return np.array(kept + [-1] * (len(boxes) - len(kept)))[:, None]


@reference("_contrib_box_nms")
def suppress(sets, **options):
    centres, reach = sets[..., 2:4], sets[..., 4:] / 2
    corners = np.concatenate([sets[..., :2], centres - reach, centres + reach], -1)
    indices = np.array([survivors(boxes, **options) for boxes in sets])
    return np.where(indices < 0, -1, np.take_along_axis(corners, indices, 1))


@reference("_region_maxima")
def region_maxima(x, regions, pooled_size, spatial_scale):
    result = np.full((len(regions), x.shape[1], *pooled_size), -1)
    places = np.arange(x.size).reshape(x.shape)
    for number, channel, *window in np.ndindex(result.shape):
        low, high = np.floor(regions[number, :0:-1] * spatial_scale + 0.5).reshape(2, 2)[::-1]
        step = np.maximum(high - low + 1, 1) / pooled_size
        bounds = low + np.floor(step * window), low + np.ceil(step * window + step)
        key = int(regions[number, 0]), channel, *map(slice, *np.array(bounds, int))
        if x[key].size:
            result[(number, channel, *window)] = places[key].flat[x[key].argmax()]
    return result


@reference("ROIPooling")
def pool_regions(x, regions, **options):
    return np.append(x, 0)[region_maxima(x, regions, **options)]


@reference("_contrib_ROIAlign")
def align(x, regions, pooled_size, spatial_scale, sample_ratio=0, position_sensitive=False):
    windows = math.prod(pooled_size) if position_sensitive else 1
    result = np.zeros((len(regions), x.shape[1] // windows, *pooled_size))
    for number, channel, row, column in np.ndindex(result.shape):
        low, high = (regions[number, :0:-1] * spatial_scale).reshape(2, 2)[::-1]
        steps = np.maximum(high - low, 1) / pooled_size
        counts = [sample_ratio or math.ceil(step) for step in steps]
        shares = np.indices(counts).T.reshape(-1, 2) + 0.5
        points = low + steps * (shares / counts + (row, column))
        plane = channel * windows + (row * pooled_size[1] + column) * position_sensitive
        values = interpolate(x[int(regions[number, 0]), plane], *points.T, "nearest")
        result[number, channel, row, column] = (values * (points <= x.shape[2:]).all(1)).mean()
    return result


def turn_hue(x, min_factor, max_factor):
    pixels = [colorsys.rgb_to_hsv(*pixel) for pixel in x.reshape(-1, 3)]
    return np.reshape(
        [colorsys.hsv_to_rgb((h + min_factor) % 1, s, v) for h, s, v in pixels], x.shape
    )


def blend(other):
    return lambda x, min_factor, max_factor: min_factor * x + (1 - min_factor) * other(x)


def is_one_of(*candidates):
    return lambda y, x: any(np.array_equal(y, candidate(x)) for candidate in candidates)


REFERENCES.update(
    SpatialTransformer=lambda x, loc, sampler_type, **more: sample(x, make_grid(loc, **more)),
    _contrib_box_iou=lambda lhs, rhs, format: np.reshape(
        [overlap(a, b) for a in lhs for b in rhs.reshape(-1, 4)], (len(lhs), *rhs.shape[:-1])
    ),
    _roi_align_gradient=lambda gradient, regions, shape, **options: transposed(
        lambda unit: align(unit, regions, **options), shape, gradient
    ),
    _image_to_tensor=lambda x: np.moveaxis(x, -1, -3).astype("float32") / 255,
    _image_normalize=lambda x, mean, std: (
        (x - np.reshape(mean, (-1, 1, 1))) / np.reshape(std, (-1, 1, 1))
    ),
    _image_crop=lambda data, x, y, width, height: data[y : y + height, x : x + width],
    _image_flip_left_right=np.fliplr,
    _image_flip_top_bottom=np.flipud,
    _image_adjust_lighting=lambda x, alpha: x + LIGHTS @ alpha,
    _image_random_brightness=blend(np.zeros_like),
    _image_random_contrast=blend(lambda x: (x @ GREY).mean()),
    _image_random_saturation=blend(lambda x: (x @ GREY)[..., None]),
    _image_random_hue=turn_hue,
)
DISTRIBUTIONS.update(
    _image_random_flip_left_right=is_one_of(np.copy, np.fliplr),
    _image_random_flip_top_bottom=is_one_of(np.copy, np.flipud),
    _image_random_lighting=lambda y, x: np.ptp(y - x, axis=(0, 1)).max() < 2 and (y != x).any(),
    _image_random_color_jitter=lambda y, x, **_: (
        np.ptp(y / x) < 0.02 and abs(y / x - 1).max() < 0.21
    ),
)
