"""Folders of pictures, indexes and archives, and files that change while they are open."""

import gzip
import os
import pickle
import struct
import tarfile

import numpy as np
import pytest
from PIL import Image

import tenure as mx
from support import run_python
from tenure import image, recordio
from tenure.base import BadFileError
from tenure.gluon.data import RecordFileDataset, vision

SMALL = {"data_shape": (1, 2, 2), "batch_size": 1}


def save(path, value, kind="PNG"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (2, 2), value).save(path, kind, lossless=True, quality=100)


def samples(batches):
    """The first value and the label of each."""
    return [(b.data[0].asnumpy().flat[0], b.label[0].asnumpy().flat[0]) for b in batches]


def write_records(folder, labels, value=0):
    with recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "w") as writer:
        for key, label in enumerate(labels):
            pixels = np.full((2, 2), value, "uint8")
            writer.write_idx(key, recordio.pack_img((0, label, key, 0), pixels, img_fmt=".png"))
    return folder / "a.rec"


def test_a_folder_gives_all_its_pictures_and_nothing_else(tmp_path):
    kinds = {
        "a.BMP": "BMP",
        "b.WebP": "WEBP",
        "c.tif": "TIFF",
        "d.jfif": "JPEG",
        "e/f.jpg/g.png": "PNG",
        "no ending": "PNG",
    }
    for value, (name, kind) in enumerate(kinds.items()):
        save(tmp_path / "cat" / name, 10 * value, kind)
    save(tmp_path / "dog" / os.fsdecode(b"caf\xe9.png"), 99)
    for name in [
        "__MACOSX/cat/._a.png",
        "@eaDir/x.png",
        ".ipynb_checkpoints/x.png",
        "$RECYCLE.BIN/x.png",
        "cat/@eaDir/a.BMP/SYNOFILE_THUMB_M.jpg",
        "cat/.ipynb_checkpoints/a-checkpoint.png",
        "cat/._a.jpg",
        "cat/a.png.bak",
        "cat/Thumbs.db",
        "cover.png",
    ]:
        save(tmp_path / name, 255)
    for name in ["cat/.DS_Store", "cat/desktop.ini", "cat/notes.txt", "cat/a.BMP:Zone.Identifier"]:
        (tmp_path / name).write_text("BMW")
    expected = [*((10 * value, 0) for value in range(6)), (99, 1)]
    assert samples(mx.io.ImageFolderIter(path_root=tmp_path, **SMALL)) == expected
    dataset = vision.ImageFolderDataset(tmp_path, 0)
    assert dataset.synsets == ["cat", "dog"]
    assert dataset.items[4] == (str(tmp_path / "cat/e/f.jpg/g.png"), 0)
    assert [(x.asnumpy().flat[0], y) for x, y in dataset] == expected


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root: save(root / "cat/b.GIF", 0, "GIF"), r"b\.GIF.*not JPEG"),
        (lambda root: save(root / "cat/download", 0, "GIF"), "download.*not JPEG"),
        (lambda root: save(root / "cat/b.pgm", 0, "PPM"), r"b\.pgm.*not JPEG"),
        (lambda root: (root / "ant").symlink_to("gone"), "ant.*No such file"),
        (lambda root: (root / "cat/up").symlink_to(".."), "up' is a link"),
        (lambda root: (root / "cat/a.png").rename(root / "a.png"), "no folder with pictures"),
    ],
)
def test_no_picture_of_a_folder_is_passed_over(spoil, message, tmp_path):
    save(tmp_path / "cat/a.png", 0)
    spoil(tmp_path)
    with pytest.raises(mx.TenureError, match=message):
        vision.ImageFolderDataset(tmp_path)
    with pytest.raises(mx.TenureError, match=message):
        mx.io.ImageFolderIter(path_root=tmp_path, **SMALL)


def overwrite(path, contents):
    path.write_bytes(contents)


def overwrite_and_put_the_time_back(path, contents):
    status = path.stat()
    path.write_bytes(contents)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def append(path, contents):
    with path.open("ab") as file:
        file.write(contents)


@pytest.mark.parametrize("change", [overwrite, overwrite_and_put_the_time_back, append])
def test_a_file_that_changed_gives_no_values(change, tmp_path):
    table = tmp_path / "x.csv"
    table.write_text("1\n7\n")
    rows = mx.io.CSVIter(data_csv=table, data_shape=1, batch_size=1)
    change(table, b"3\n4\n")
    with pytest.raises(BadFileError, match=r"x\.csv.*changed after it was opened"):
        next(rows)

    other = write_records(tmp_path, [3, 4]).read_bytes()
    path = write_records(tmp_path, [1, 2])
    plain = recordio.MXRecordIO(path, "r")
    readers = [
        iter(plain.read, None),
        iter(pickle.loads(pickle.dumps(RecordFileDataset(path)))),
        iter(vision.ImageRecordDataset(path)),
        image.ImageIter(path_imgrec=path, **SMALL),
        mx.io.ImageRecordIter(path_imgrec=path, **SMALL),
    ]
    change(path, other)
    for reader in readers:
        with pytest.raises(BadFileError, match=r"a\.rec.*changed after it was opened"):
            next(reader)
    plain.reset()
    assert recordio.unpack(plain.read())[0].label == (1 if change is append else 3)


@pytest.mark.parametrize("change", [overwrite, overwrite_and_put_the_time_back, append])
def test_a_picture_that_changed_gives_no_values(change, tmp_path):
    picture = tmp_path / "cat/a.bmp"
    save(picture, 1, "BMP")
    save(tmp_path / "other.bmp", 2, "BMP")
    readers = [
        mx.io.ImageFolderIter(path_root=tmp_path, **SMALL),
        iter(vision.ImageFolderDataset(tmp_path)),
        image.ImageIter(imglist=[[0, "cat/a.bmp"]], path_root=tmp_path, **SMALL),
    ]
    change(picture, (tmp_path / "other.bmp").read_bytes())
    for reader in readers:
        with pytest.raises(BadFileError, match=r"a\.bmp.*changed after it was opened"):
            next(reader)


def test_a_batch_that_was_read_ahead_is_refused_too(tmp_path):
    (tmp_path / "x.csv").write_text("1\n7\n")
    for name in "ab":
        save(tmp_path / f"cat/{name}.png", 0)
    readers = {
        "x.csv": mx.io.CSVIter(
            data_csv=tmp_path / "x.csv", data_shape=1, batch_size=1, prefetch_buffer=2
        ),
        "a.rec": mx.io.ImageRecordIter(path_imgrec=write_records(tmp_path, [1, 2]), **SMALL),
        "cat/b.png": mx.io.ImageFolderIter(path_root=tmp_path, **SMALL),
    }
    for name, reader in readers.items():
        next(reader)
        mx.nd.waitall()
        append(tmp_path / name, b"3\n")
        with pytest.raises(BadFileError, match=f"{name}.*changed after it was opened"):
            next(reader)


def test_an_empty_index_or_list_is_not_an_empty_data_set(tmp_path):
    path, empty = write_records(tmp_path, [1, 2]), tmp_path / "a.idx"
    empty.write_text("")
    with pytest.raises(BadFileError, match=r"a\.idx' is empty"):
        RecordFileDataset(path)
    with pytest.raises(BadFileError, match=r"a\.idx' is empty"):
        mx.io.ImageRecordIter(path_imgrec=path, path_imgidx=empty, **SMALL)
    with pytest.raises(BadFileError, match=r"a\.idx' lists no pictures"):
        image.ImageIter(path_imgrec=path, path_imglist=empty, **SMALL)


def test_a_table_that_changed_through_a_mapping_gives_no_values(tmp_path):
    (tmp_path / "x.csv").write_text("1\n7\n")
    mapping = np.memmap(tmp_path / "x.csv")
    mapping[0] = ord("2")  # Only the first write to a page sets the file's time.
    rows = mx.io.CSVIter(data_csv=tmp_path / "x.csv", data_shape=1, batch_size=1)
    mapping[0] = ord("3")
    with pytest.raises(BadFileError, match="changed after it was opened"):
        next(rows)


def test_an_open_file_may_be_renamed_or_removed(tmp_path):
    (tmp_path / "x.csv").write_text("1\n7\n")
    rows = mx.io.CSVIter(data_csv=tmp_path / "x.csv", data_shape=1, batch_size=1)
    moved = (tmp_path / "x.csv").rename(tmp_path / "y.csv")
    assert samples([next(rows)]) == [(1, 0)]
    moved.unlink()
    assert samples(rows) == [(7, 0)]


def test_links_and_permissions_are_no_change_and_a_replaced_file_is_never_mixed_in(tmp_path):
    path = write_records(tmp_path, [1, 2])
    batches = mx.io.ImageRecordIter(path_imgrec=path, prefetch_buffer=0, **SMALL)
    dataset = vision.ImageRecordDataset(path)
    path.chmod(0o400)
    os.link(path, tmp_path / "backup")
    assert [label for _, label in dataset] == [1, 2]
    (tmp_path / "new").mkdir()
    write_records(tmp_path / "new", [3, 4]).replace(path)
    assert samples(batches) == [(0, 1), (0, 2)]
    with pytest.raises(BadFileError, match="changed after it was opened"):
        dataset[0]


def test_an_index_that_repeats_a_key_loses_no_record(tmp_path):
    path, index = write_records(tmp_path, [1, 2]), tmp_path / "a.idx"
    index.write_text(index.read_text().replace("1\t", "0\t"))
    assert [label for _, label in vision.ImageRecordDataset(path)] == [1, 2]
    assert [recordio.unpack(each)[0].label for each in RecordFileDataset(path)] == [1, 2]
    assert len(list(image.ImageIter(path_imgrec=path, path_imgidx=index, **SMALL))) == 2
    with pytest.raises(BadFileError, match=r"line 2 of .* repeats the key 0"):
        recordio.MXIndexedRecordIO(index, path, "r").read_idx(0)


def test_pythons_readers_name_the_place_of_a_fault(tmp_path):
    path, listing = write_records(tmp_path, [[1, 2]]), tmp_path / "a.lst"
    with pytest.raises(BadFileError, match=r"offset 0 of .*a\.rec' has 2 labels"):
        next(image.ImageIter(path_imgrec=path, **SMALL))
    listing.write_text("0\t1\ta.png\n1\tb.png\n")
    with pytest.raises(BadFileError, match=r"line 2 of .*a\.lst' has 0 labels"):
        image.ImageIter(path_imglist=listing, **SMALL)
    listing.write_text("5\t1\ta.png\n")
    with pytest.raises(BadFileError, match="the id 0, which the list lacks"):
        next(image.ImageIter(path_imgrec=path, path_imglist=listing, **SMALL))
    path.write_bytes(path.read_bytes().replace(b"PNG", b"GIF"))
    with pytest.raises(BadFileError, match=r"a\.rec': the record at offset 0: .*not JPEG"):
        vision.ImageRecordDataset(path)[0]
    with pytest.raises(ValueError, match="not values from 0 to 300"):
        recordio.pack_img((0, 0, 0, 0), np.array([[0, 300]]))
    with pytest.raises(ValueError, match="label 16777217 does not fit float32"):
        recordio.pack((0, 2**24 + 1, 0, 0), b"")


@pytest.mark.parametrize("reader", [image.ImageIter, mx.io.ImageRecordIter])
def test_the_parts_together_have_every_picture(reader, tmp_path):
    path = write_records(tmp_path, range(7))
    parts = [reader(path_imgrec=path, num_parts=3, part_index=n, **SMALL) for n in range(3)]
    assert [label for part in parts for _, label in samples(part)] == list(range(7))


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        (300, {"dtype": "uint8"}, "label 300 does not fit uint8.*label_dtype"),
        (0.5, {"dtype": "int32"}, "label 0.5 does not fit int32"),
        (2049, {"dtype": "float16"}, "label 2049 does not fit float16"),
        (0, {"dtype": "int8"}, "value 200 does not fit int8"),
        (0, {"dtype": "uint8", "mean_r": 201}, "value -1 does not fit uint8"),
        (0, {"dtype": "uint8", "scale": 2**-8}, "value 0.78125 does not fit uint8"),
        (0, {"dtype": "float16", "scale": 1000}, "does not fit float16"),
        (0, {"std_r": 0}, "std_r cannot be 0"),
        (0, {"mean_r": 1, "mean_img": "unused"}, "either mean_img or mean_r"),
    ],
)
def test_a_picture_reader_neither_wraps_nor_truncates(label, options, message, tmp_path):
    path = write_records(tmp_path, [label], 200)
    with pytest.raises(ValueError, match=message):
        next(mx.io.ImageRecordIter(path_imgrec=path, **SMALL, **options))


def test_labels_may_have_a_type_of_their_own(tmp_path):
    path, table = write_records(tmp_path, [999], 200), tmp_path / "x.csv"
    table.write_text(f"0.5,{2**24 + 1}\n")
    columns = {"data_shape": 1, "label_columns": (1, 2), "batch_size": 1, "label_dtype": "int32"}
    for batches, expected in [
        (mx.io.ImageRecordUInt8Iter(path_imgrec=path, label_dtype="int32", **SMALL), (200, 999)),
        (mx.io.CSVIter(data_csv=table, **columns), (0.5, 2**24 + 1)),
        (
            mx.io.CSVIter(data_csv=table, label_csv=table, data_columns=(0, 1), **columns),
            (0.5, 2**24 + 1),
        ),
    ]:
        assert batches.provide_label[0].dtype == np.int32
        assert samples(batches) == [expected]


def test_mnist_can_keep_its_short_batch(tmp_path):
    (tmp_path / "x").write_bytes(struct.pack(">4I5x", 0x803, 5, 1, 1))
    (tmp_path / "y").write_bytes(struct.pack(">2I5B", 0x801, 5, *range(5)))
    files = {"image": tmp_path / "x", "label": tmp_path / "y"}
    batches = mx.io.MNISTIter(**files, batch_size=2, last_batch_handle="pad")
    labels = [n for b in batches for n in b.label[0].asnumpy()[: 2 - b.pad]]
    assert sorted(labels) == list(range(5))


def test_cifar_refuses_damage_and_a_choice_of_files(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "test_batch.bin").write_bytes(b"\1" + b"x" * 3072)
    with pytest.raises(BadFileError, match=r"both .*one.* and .*two"):
        vision.CIFAR10(tmp_path, train=False)
    with tarfile.open(tmp_path / "plain.tar", "w") as archive:
        archive.add(tmp_path / "one/test_batch.bin", "cifar/test_batch.bin")
    stored = gzip.compress((tmp_path / "plain.tar").read_bytes(), 0)
    (tmp_path / "two/test_batch.bin").unlink()
    (tmp_path / "two/cifar-10-binary.tar.gz").write_bytes(stored.replace(b"xxxx", b"xyxx", 1))
    with pytest.raises(BadFileError, match=r"tar\.gz.*CRC"):
        vision.CIFAR10(tmp_path / "two", train=False)


@pytest.mark.cpu
def test_a_process_forks_after_its_readers_are_freed(tmp_path):
    (tmp_path / "rows.csv").write_text("1.5\n2.5\n")
    source = f"""
        import os
        for _ in range(20):
            mx.io.CSVIter(data_csv={str(tmp_path / "rows.csv")!r}, data_shape=(1,), batch_size=1)
        if os.fork() == 0:
            os._exit(int(mx.nd.ones(7).sum().asscalar()))
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """
    result = run_python(source, MALLOC_PERTURB_="85")
    assert result.returncode == 0, result.stderr
