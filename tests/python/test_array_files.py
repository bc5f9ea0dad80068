"""Each byte of a file of arrays has one meaning, or loading it is an error."""

import io
import json
import struct
import zipfile

import numpy as np
import pytest

import tenure as mx
from support import close
from tenure import nd
from tenure.gluon import nn

V2, V3 = (struct.pack("<I", magic) for magic in (0xF993FAC9, 0xF993FACA))


def test_parameters_get_the_records_of_the_present_mode(tmp_path):
    net = nn.Dense(2, in_units=3)
    net.initialize()
    net.hybridize()
    net(nd.ones((1, 3)))
    for active, counts in [(False, (2, 0)), (True, (0, 2))]:
        with mx.util.np_shape(active):
            net.save_parameters(tmp_path / "net.params")
            net.export(tmp_path / "net")
        for path in tmp_path.glob("*.params"):
            assert (path.read_bytes().count(V2), path.read_bytes().count(V3)) == counts


def test_a_file_never_mixes_the_records_of_two_modes(tmp_path):
    nd.save(tmp_path / "both", [nd.ones(1), mx.np.array(2.0)])
    assert (tmp_path / "both").read_bytes().count(V3) == 2


def safetensors(ranges, size):
    entries = (
        f'"{name}": {json.dumps({"dtype": "U8", "shape": [b - a], "data_offsets": [a, b]})}'
        for name, a, b in ranges
    )
    table = f"{{{', '.join(entries)}}}".encode()
    return struct.pack("<Q", len(table)) + table + bytes(range(size))


@pytest.mark.parametrize(
    ("ranges", "size", "cause"),
    [
        ([("a", 0, 4), ("b", 2, 6)], 8, "'a' and 'b' overlap"),
        ([("a", 0, 4), ("b", 0, 4)], 8, "overlap"),
        ([("a", 0, 2), ("b", 4, 6)], 6, "bytes 2 to 4 of its data belong to no tensor"),
        ([("a", 2, 4)], 4, "bytes 0 to 2"),
        ([("a", 0, 4)], 5, "bytes 4 to 5"),
        ([("a", 0, 2), ("a", 2, 4)], 4, "two arrays named 'a'"),
    ],
)
def test_safetensors_must_tile_their_data(ranges, size, cause):
    with pytest.raises(mx.base.BadFileError, match=cause):
        nd.load_frombuffer(safetensors(ranges, size))


def test_safetensors_may_stand_in_any_order_and_be_empty():
    rng = np.random.default_rng(0)
    for _ in range(50):
        ends = rng.integers(0, 3, 5).cumsum().tolist()
        ranges = [(f"t{n}", [0, *ends][n], ends[n]) for n in rng.permutation(5)]
        loaded = nd.load_frombuffer(safetensors(ranges, ends[-1]))
        for name, begin, end in ranges:
            assert loaded[name].asnumpy().tolist() == list(range(begin, end))


def saved(folder, name):
    nd.save(folder / name, [nd.ones(2)])
    return (folder / name).read_bytes()


@pytest.mark.parametrize("name", ["a.params", "a.npy", "a.npz"])
def test_what_follows_the_arrays_is_not_dropped(tmp_path, name):
    contents = saved(tmp_path, name)
    for more in (b"\x01", contents):
        with pytest.raises(mx.base.BadFileError, match="bytes follow"):
            nd.load_frombuffer(contents + more)


def test_a_params_buffer_may_be_padded_with_zeros(tmp_path):
    close(nd.load_frombuffer(saved(tmp_path, "a.params") + bytes(3))[0], [1, 1])


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, contents in members:
            file.writestr(name, contents)
    return buffer.getvalue()


def test_damage_to_numpys_files_is_found(tmp_path):
    one = saved(tmp_path, "a.npy")
    two = archive([("first.npy", one), ("second.npy", one)])
    assert list(nd.load_frombuffer(two)) == ["first", "second"]
    for contents, cause in [
        (one.replace(b"False", b"Fals3"), "fortran_order"),
        (one.replace(b"<f4", b"?f4"), "is not supported"),
        (archive([("a.npy", one + one)]), "bytes follow"),
        (archive([("a.npy", one), ("a", one)]), "two arrays named 'a'"),
        (two.replace(b"first", b"fir5t", 1), "has another name"),
        (two.replace(np.float32(1).tobytes(), np.float32(2).tobytes(), 1), "checksum"),
        (two[:-14] + struct.pack("<HH", 1, 1) + two[-10:], "follow the 1 members"),
    ]:
        with pytest.raises(mx.TenureError, match=cause):
            nd.load_frombuffer(contents)
