"""Pictures as programs save them. Pillow and tifffile write most of the files."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import tenure as mx
from support import record
from tenure import image, nd, recordio
from tenure.base import BadFileError
from tenure.gluon.data import vision

NOISE = np.random.default_rng(0).integers(256, size=(21, 37, 4), dtype="uint8")
RGB, GREY = NOISE[..., :3], NOISE[..., :1]


@pytest.fixture(autouse=True)
def _silent(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def saved(pixels, kind, mode=None, **options):
    picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    file = io.BytesIO()
    (picture.convert(mode) if mode else picture).save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def by_pillow(contents):
    with Image.open(io.BytesIO(contents)) as picture:
        return np.asarray(ImageOps.exif_transpose(picture).convert("RGBA"))[..., :3]


def check(contents, expected, flag=1, within=0):
    decoded = image.imdecode(contents, flag).asnumpy()
    assert decoded.shape == (*np.shape(expected)[:2], 3 if flag else 1)
    assert np.abs(decoded.astype(int) - expected).max() <= within


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(samples, bits=8, kind=0, before=b"", after=b"", interlaced=False, size=None):
    adam7 = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    passes = [*adam7, (1, 2, 0, 1)] if interlaced else [(0, 1, 0, 1)]
    samples = np.asarray(samples, "int64")
    rows = [row for a, b, c, d in passes for row in samples[a::b, c::d] if row.size]
    packed = (np.packbits(row.reshape(-1, 1) >> np.arange(bits)[::-1] & 1) for row in rows)
    header = struct.pack(">2I5B", *(size or samples.shape[1::-1]), bits, kind, 0, 0, interlaced)
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in packed)))
    chunks = chunk(b"IHDR", header), before, pixels, after, chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def bmp(width, height, bits, pixels, palette=b"", compression=0, masks=b""):
    start = 54 + len(masks) + len(palette)
    fields = 40, width, height, 1, bits, compression, len(pixels), 0, 0, len(palette) // 4, 0
    header = struct.pack("<2s3I", b"BM", start + len(pixels), 0, start)
    return header + struct.pack("<I2i2H6I", *fields) + masks + palette + pixels


def exif(orientation, order=">"):
    entry = struct.pack(f"{order}HIH2HI2HI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return (b"MM" if order == ">" else b"II") + entry


@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"gAMA", struct.pack(">I", 100000)),
        chunk(b"sBIT", b"\5"),
        chunk(b"tRNS", b"\0\1") + chunk(b"bKGD", b"\0\xff"),
        chunk(b"iCCP", b"damaged\0\0"),
    ],
)
def test_a_mask_of_classes_keeps_its_values(extra):
    for flag in (0, 1):
        check(png([[0, 1, 2, 20]], before=extra), [[[0], [1], [2], [20]]], flag)


@pytest.mark.parametrize("interlaced", [False, True])
def test_png_of_every_depth_and_kind(interlaced):
    gamma = chunk(b"gAMA", struct.pack(">I", 100000))
    colours = RGB.reshape(-1, 3)[:256]
    for bits in (1, 2, 4, 8):
        small = GREY >> (8 - bits)
        check(png(small, bits, 0, gamma, interlaced=interlaced), small * (255 // (2**bits - 1)), 0)
        palette = gamma + chunk(b"PLTE", colours[: 2**bits].tobytes()) + chunk(b"tRNS", b"\0\x80")
        check(png(small, bits, 3, palette, interlaced=interlaced), colours[small[..., 0]])
    for kind, channels, expected in [(0, 1, GREY), (4, 2, GREY), (2, 3, RGB), (6, 4, RGB)]:
        samples = NOISE[..., :channels].astype(int)
        check(png(samples, 8, kind, gamma, interlaced=interlaced), expected)
        check(png(samples * 256 + 200, 16, kind, gamma, interlaced=interlaced), expected)


def test_inks_become_colours():
    inks = Image.new("CMYK", (16, 8), (0, 128, 255, 51))
    expected = np.tile([204, 102, 0], (8, 16, 1))
    jpeg = saved(inks, "JPEG", quality=100)
    check(jpeg, expected)
    check(jpeg, np.full((8, 16, 1), 121), 0)
    check(saved(inks, "TIFF"), expected)
    transform = jpeg.index(b"Adobe") + 11
    ycck = jpeg[:transform] + b"\2" + jpeg[transform + 1 :]
    assert (by_pillow(ycck) != expected).any()
    check(ycck, by_pillow(ycck), within=1)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_jpeg_may_have_flaws_but_not_lack_pixels(options):
    whole = saved(RGB, "JPEG", **options)
    tables, scan, last_scan = (
        whole.index(b"\xff\xdb"),
        whole.index(b"\xff\xda"),
        whole.rindex(b"\xff\xda"),
    )
    spared = [whole[:at] + bytes(20) + whole[at:] for at in (tables, scan, -2)]
    for flawed in [
        whole,
        *spared,
        whole.replace(b"JFIF\0\1", b"JFIF\0\2"),
        whole + b"x",
        whole[:-2],
    ]:
        check(flawed, by_pillow(whole))
    cuts = [whole[:size] for size in [*range(2, len(whole) - 4, 23), last_scan]]
    for cut in [*cuts, whole[: last_scan + 20] + b"\xff\xd9"]:
        with pytest.raises(BadFileError, match="bad JPEG"):
            image.imdecode(cut)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_upright(orientation):
    upright = by_pillow(saved(RGB, "PNG", exif=exif(orientation)))
    assert upright.shape == ((37, 21, 3) if orientation > 4 else (21, 37, 3))
    for block in (exif(orientation), exif(orientation, "<")):
        check(png(RGB, 8, 2, before=chunk(b"eXIf", block)), upright)
        check(png(RGB, 8, 2, after=chunk(b"eXIf", block)), upright)
        check(saved(RGB, "WEBP", lossless=True, exif=block), upright)
        jpeg = saved(RGB, "JPEG", exif=b"Exif\0\0" + block)
        check(jpeg, by_pillow(jpeg))
    check(tiff(RGB, extratags=[(274, "H", 1, orientation)]), upright)
    flat = Image.fromarray(GREY[..., 0]).convert("YCbCr")
    converted = saved(flat, "TIFF", compression="tiff_lzw", tiffinfo={274: orientation})
    check(converted, upright[..., :1])


def test_every_reader_turns_a_picture(tmp_path):
    jpeg = saved(RGB[:8, :16], "JPEG", exif=b"Exif\0\0" + exif(6))
    (tmp_path / "class").mkdir()
    (tmp_path / "class/a.jpg").write_bytes(jpeg)
    (tmp_path / "a.rec").write_bytes(record(0, jpeg))
    (tmp_path / "a.idx").write_text("0\t0\n")
    options = {"data_shape": (3, 16, 8), "batch_size": 1}
    readers = [
        mx.io.ImageFolderIter(path_root=tmp_path, **options),
        mx.io.ImageRecordIter(path_imgrec=tmp_path / "a.rec", **options),
        image.ImageIter(path_imgrec=tmp_path / "a.rec", **options),
    ]
    for picture in [
        *(next(reader).data[0][0].asnumpy().transpose(1, 2, 0) for reader in readers),
        image.imread(tmp_path / "class/a.jpg").asnumpy(),
        vision.ImageFolderDataset(tmp_path)[0][0].asnumpy(),
        vision.ImageRecordDataset(tmp_path / "a.rec")[0][0].asnumpy(),
        recordio.unpack_img(recordio.pack((0, 0, 0, 0), jpeg))[1][..., ::-1],
    ]:
        np.testing.assert_array_equal(picture, by_pillow(jpeg))


@pytest.mark.parametrize(
    ("kind", "modes", "options"),
    [
        ("BMP", "1 L P RGB RGBA", {}),
        ("WEBP", "L RGB RGBA", {}),
        ("WEBP", "RGB RGBA", {"lossless": True}),
        ("JPEG", "L RGB", {"subsampling": 0}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("TIFF", "1 L LA P RGB RGBA", {}),
        ("TIFF", "1 L P RGBA", {"compression": "tiff_lzw"}),
        ("TIFF", "RGB", {"compression": "packbits"}),
        ("TIFF", "RGB", {"compression": "tiff_adobe_deflate"}),
        ("TIFF", "RGB", {"compression": "zstd"}),
        ("TIFF", "L RGB YCbCr", {"compression": "jpeg"}),
        ("TIFF", "1", {"compression": "group4"}),
    ],
)
def test_the_values_are_pillows(kind, modes, options):
    for mode in modes.split():
        contents = saved(NOISE if "A" in mode else RGB, kind, mode, **options)
        check(contents, by_pillow(contents))


@pytest.mark.parametrize(
    "options",
    [
        {"rowsperstrip": 4, "byteorder": ">"},
        {"tile": (16, 16)},
        {"tile": (16, 32), "compression": "zlib", "predictor": True, "bigtiff": True},
        {"rowsperstrip": 8, "compression": "lzma"},
    ],
)
def test_tiff_in_every_layout(options):
    for samples in (NOISE, NOISE.astype("uint16") * 256 + 200):
        alpha = {"photometric": "rgb", "extrasamples": ["unassalpha"], **options}
        check(tiff(samples, **alpha), RGB)
        check(tiff(samples.transpose(2, 0, 1), planarconfig="separate", **alpha), RGB)
        check(tiff(samples[..., 0], **options), GREY, 0)
        check(tiff(samples[..., 0], photometric="miniswhite", **options), 255 - GREY, 0)


def test_alpha_is_dropped_from_premultiplied_colours_too():
    pixels = np.array([[[40, 20, 0, 51]]], "uint8")
    check(tiff(pixels, photometric="rgb", extrasamples=["assocalpha"]), [[[200, 100, 0]]])


@pytest.mark.parametrize("kind", ["TIFF", "WEBP", "PNG"])
def test_of_several_pictures_the_first_is_read(kind):
    more = {"save_all": True, "append_images": [Image.fromarray(255 - RGB)], "lossless": True}
    check(saved(RGB, kind, **more), RGB)


def test_bmp_in_the_forms_that_pillow_does_not_write():
    red, green, blue = [255, 0, 0], [0, 255, 0], [0, 0, 255]
    palette = bytes([0, 0, 255, 0, 0, 255, 0, 0, 255, 0, 0, 0])
    check(bmp(1, -2, 24, bytes([0, 0, 255, 0, 255, 0, 0, 0])), [[red], [blue]])
    check(bmp(3, 1, 4, bytes([0x21, 0, 0, 0]), palette), [[blue, green, red]])
    check(bmp(2, 1, 16, struct.pack("<2H", 0x7C00, 0x1F)), [[red, blue]])
    masks = struct.pack("<3I", 0xF800, 0x7E0, 0x1F)
    check(bmp(2, 1, 16, struct.pack("<2H", 0x7E0, 0x1F), b"", 3, masks), [[green, blue]])
    masks = struct.pack("<3I", 0xFF00, 0xFF0000, 0xFF000000)
    check(bmp(1, 1, 32, bytes([9, 1, 2, 3]), b"", 3, masks), [[[1, 2, 3]]])
    runs = bytes([3, 1, 0, 0, 0, 3, 2, 1, 2, 0, 0, 0, 0, 2, 2, 0, 1, 2, 0, 1])
    check(bmp(3, -3, 8, runs, palette, 1), [[green] * 3, [blue, green, blue], [red, red, blue]])
    runs = bytes([3, 0x12, 0, 0, 0, 3, 0x21, 0, 0, 1])
    check(bmp(3, 2, 4, runs, palette, 2), [[blue, green, red], [green, blue, green]])
    oldest = struct.pack("<2s4I4H", b"BM", 36, 0, 32, 12, 2, 1, 1, 1) + bytes(blue + red)
    check(oldest + bytes([0x40, 0, 0, 0]), [[red, blue]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "is empty"),
        (lambda: saved(RGB, "GIF"), "not JPEG, PNG, BMP, TIFF or WebP"),
        (lambda: png([[0, 1, 20]], 16), "16-bit samples of at most 20"),
        (lambda: tiff(np.array([[0, 1, 20]], "uint16")), "16-bit samples of at most 20"),
        (lambda: tiff(np.ones((2, 2), "float32")), "32-bit signed or real samples"),
        (lambda: tiff(NOISE, photometric="minisblack", planarconfig="contig"), "4 bands"),
        (lambda: png([[0, 2]], 8, 3, chunk(b"PLTE", bytes(6))), "colour 2 of a palette of 2"),
        (lambda: bmp(1, 1, 8, b"\2\0\0\0", bytes(8)), "colour 2 of a palette of 2"),
        (lambda: png([[0]], size=(50000, 50000)), "50000 by 50000"),
        (lambda: bmp(2**31 - 1, -(2**31), 24, b""), "2147483648 by 2147483647"),
        (lambda: saved(RGB, "JPEG").replace(b"\0\x15\0\x25", b"\xea\x60" * 2), "60000 by 60000"),
    ],
)
def test_what_bytes_cannot_hold_is_refused(make, message):
    with pytest.raises(BadFileError, match=message):
        image.imdecode(make())


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_picture_is_refused_or_keeps_its_type(seed):
    rng, small = np.random.default_rng(seed), RGB[:8, :8]
    files = [saved(small, kind) for kind in ("JPEG", "PNG", "BMP", "WEBP")]
    for whole in [*files, tiff(small, compression="zlib"), tiff(small, tile=(16, 16))]:
        for size in rng.integers(len(whole) - 16, size=10):
            with pytest.raises(BadFileError):
                image.imdecode(whole[:size])
        for at, bit in rng.integers((len(whole), 8), size=(20, 2)):
            damaged = bytearray(whole)
            damaged[at] ^= 1 << bit
            try:
                assert image.imdecode(bytes(damaged)).shape[2] == 3
            except BadFileError as error:
                assert str(error)  # noqa: PT017


def resizes(method):
    """Seeded pictures and sizes: any, and then whole factors."""
    rng = np.random.RandomState(method)
    sizes = [*rng.randint(1, 60, (30, 4)), (20, 30, 10, 15), (21, 30, 7, 10), (4, 5, 8, 10)]
    for height, width, *new in sizes:
        yield rng.randint(256, size=(height, width, 3)).astype("uint8"), int(new[1]), int(new[0])


@pytest.mark.parametrize(("method", "checksum"), [(0, 0xA2F5A156), (1, 0x6C4ABA6D)])
def test_resized_bytes_are_opencvs(method, checksum):
    """The checksums are those of cv2.resize in OpenCV 4.14 and 5.1."""
    results = (image.imresize(nd.from_numpy(x), w, h, method) for x, w, h in resizes(method))
    assert zlib.crc32(b"".join(each.asnumpy().tobytes() for each in results)) == checksum


@pytest.mark.parametrize("method", range(5))
def test_bytes_and_floats_and_batches_resize_alike(method):
    for pixels, width, height in resizes(method):
        batch = nd.from_numpy(np.stack([pixels, 255 - pixels]))
        whole = nd.image.resize(batch, (width, height), interp=method).asnumpy()
        real = nd.image.resize(batch.astype("float32"), (width, height), interp=method).asnumpy()
        assert np.abs(whole - real.clip(0, 255)).max() < 1
        np.testing.assert_array_equal(
            whole[1], image.imresize(batch[1], width, height, method).asnumpy()
        )


def test_area_blends_two_neighbours_once_a_side_grows():
    """As cv2.resize gives it."""
    row = nd.array([[[0], [90], [30], [60], [240]]], dtype="uint8")
    assert image.imresize(row, 2, 2, 3).asnumpy()[..., 0].tolist() == [[54, 54], [54, 54]]


def test_other_integers_neither_wrap_nor_lose_digits():
    edge = nd.array([[[-128], [-128], [127], [127]]], dtype="int8")
    assert (np.diff(image.imresize(edge, 16, 1, 2).asnumpy().ravel().astype(int)) >= 0).all()
    ids = nd.array([[[2**24 + 1]]], dtype="int32")
    assert image.imresize(ids, 2, 1, 0).asnumpy().ravel().tolist() == [2**24 + 1] * 2


@pytest.mark.parametrize("method", range(5))
def test_a_reader_scales_as_imresize_does(method, tmp_path):
    (tmp_path / "a.rec").write_bytes(record(0, png(RGB, 8, 2)))
    options = {"resize": 8, "inter_method": method, "data_shape": (3, 8, 14), "batch_size": 1}
    (batch,) = mx.io.ImageRecordIter(path_imgrec=tmp_path / "a.rec", **options)
    expected = image.imresize(nd.array(RGB, dtype="uint8"), 14, 8, method).asnumpy()
    np.testing.assert_array_equal(batch.data[0][0].asnumpy().transpose(1, 2, 0), expected)
