"""What a file reader says of a bad sample or option, and how a pass goes on."""

import numpy as np
import pytest

import tenure as mx
from tenure.base import ArgumentError, BadFileError


def png(height, width):
    header = mx.recordio.IRHeader(0, 0, 0, 0)
    picture = np.full((height, width, 3), 9, np.uint8)
    return mx.recordio.unpack(mx.recordio.pack_img(header, picture, img_fmt=".png"))[1]


@pytest.fixture
def pictures(tmp_path):
    def open_folder(*files, **options):
        (tmp_path / "ant").mkdir()
        for number, contents in enumerate(files):
            (tmp_path / "ant" / f"{number}.png").write_bytes(contents)
        options = {"data_shape": (3, 1, 1), "batch_size": 1, **options}
        return mx.io.ImageFolderIter(path_root=tmp_path, **options)

    return open_folder


def test_a_pass_goes_on_after_a_bad_picture(pictures):
    batches = pictures(b"not found", png(1, 1))
    with pytest.raises(BadFileError, match=r"0\.png"):
        next(batches)
    assert [batch.data[0].sum().asscalar() for batch in batches] == [27]


def test_a_picture_that_cannot_be_scaled_is_named(pictures):
    with pytest.raises(BadFileError, match=r"cannot scale .*0\.png"):
        next(pictures(png(3000, 1), data_shape=(3, 224, 224)))


@pytest.mark.parametrize("option", ["mean_r", "std_b", "scale"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_normalization_must_be_finite(pictures, option, value):
    with pytest.raises(ArgumentError, match=f"{option} cannot be"):
        pictures(png(1, 1), **{option: value})


def test_the_known_options_include_those_of_files(pictures):
    with pytest.raises(ArgumentError, match=r"'root'.*path_root, mean_img"):
        pictures(png(1, 1), root="x")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda rows: mx.io.ResizeIter(rows, 2),
        mx.io.PrefetchingIter,
        lambda rows: mx.io.PrefetchingIter(rows, None, [{"softmax_label": "other_label"}]),
    ],
)
def test_a_wrapper_does_not_hide_that_a_table_has_no_labels(tmp_path, wrap):
    (tmp_path / "x.csv").write_text("0.5,1.5\n2.5,0.25\n")
    batches = wrap(mx.io.CSVIter(data_csv=tmp_path / "x.csv", data_shape=2, batch_size=2))
    label = batches.provide_label[0].name
    head = mx.sym.SoftmaxOutput(mx.sym.var("data"), mx.sym.var(label))
    with pytest.raises(ArgumentError, match="has no labels"):
        mx.mod.Module(head, label_names=[label]).fit(batches, num_epoch=1)
