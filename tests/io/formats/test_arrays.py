"""Arrays in NumPy and MATLAB files, which must give the same table in each format."""

import io
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from rfann_cli.io.dispatch import read_file
from rfann_cli.utils.errors import RfannError

W, FREQ = np.array([1.0, 2.0, 3.0]), np.array([1e9, 2e9, 3e9, 4e9])
GAIN = W[:, None] * FREQ / 1e9
MATLAB_FILES = Path(scipy.io.__file__).parent / "matlab" / "tests" / "data"


def format_npz(arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def format_mat(arrays):
    cells = {
        n: v.astype(object) if np.asarray(v).dtype.kind == "U" else v for n, v in arrays.items()
    }
    scipy.io.savemat(stream := io.BytesIO(), cells, do_compression=True)
    return stream.getvalue()


def write_hdf5_variable(group, name, value):
    """Write `value` as MATLAB does: transposed, with text as references to UTF-16 code units."""
    if isinstance(value, dict):
        node, matlab_class = group.create_group(name), "struct"
        for field, member in value.items():
            write_hdf5_variable(node, field, member)
        node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return node
    values, matlab_class = np.atleast_2d(value), "double"
    if isinstance(value, str):
        values, matlab_class = np.array([list(map(ord, value))], "u2"), "char"
    elif values.dtype.kind == "U":
        targets = group.file.require_group("#refs#")
        references = [write_hdf5_variable(targets, str(len(targets)), str(t)).ref for t in value]
        values, matlab_class = np.array([references], h5py.ref_dtype), "cell"
    elif np.iscomplexobj(values):
        values = np.ascontiguousarray(values).view([("real", float), ("imag", float)])
    node = group.create_dataset(name, data=values.T)
    node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
    return node


def format_mat73(arrays):
    with h5py.File(stream := io.BytesIO(), "w", userblock_size=512) as file:
        for name, value in arrays.items():
            write_hdf5_variable(file, name, value)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM" + stream.getvalue()[128:]


@pytest.fixture(params=[format_npz, format_mat, format_mat73])
def read_arrays(request, read_text):
    return lambda arrays, **options: read_text("a.bin", request.param(arrays), **options)


@pytest.mark.parametrize(
    "arrays",
    [
        {"w": W, "freq": FREQ, "gain": GAIN},
        {"w": W[:, None], "freq": FREQ[None], "gain": GAIN.T},
        dict(zip(("w", "freq"), np.meshgrid(W, FREQ, indexing="ij"), strict=True), gain=GAIN),
        {"w": W.repeat(4), "freq": np.tile(FREQ, 3), "gain": GAIN.ravel(), "other": np.arange(5)},
    ],
)
def test_grid_is_flattened_with_the_frequency_innermost(read_arrays, arrays):
    table = read_arrays(arrays | {"temperature": 25.0})
    np.testing.assert_array_equal(table["freq"], np.tile(FREQ, 3))
    np.testing.assert_array_equal(table["gain"], table["w"] * table["freq"] / 1e9)
    assert (table["temperature"] == 25).all()


def test_matrices_are_split_into_columns(read_arrays, rng):
    x, y = rng.random((7, 3)), rng.random((2, 7))
    table = read_arrays({"X": x, "Y": y})
    np.testing.assert_array_equal(table.to_matrix(["X_3", "Y_2"]), [x[:, 2], y[1]])
    table = read_arrays({"X": x, "Y": y, "names": np.array(["w [mm]", "l", "gap"])})
    assert list(table.columns) == ["w", "l", "gap", "Y_1", "Y_2"]
    np.testing.assert_array_equal(read_arrays({"X": x}, columns=list("abc"))["b"], x[:, 1])


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_s_matrix_is_renormalized_from_z0(read_arrays, axes):
    through = np.tile([[0, 1 + 0j], [1, 0]], (4, 1, 1))
    load = np.zeros((4, 2, 2), complex)
    load[:, 1, 0] = 0.5j
    table = read_arrays({"f": FREQ, "S": through.transpose(axes)})
    assert table["S21_re"].tolist() == [1] * 4
    table = read_arrays({"f": FREQ, "S": load.transpose(axes), "z0": 75.0})
    np.testing.assert_allclose(table.get_complex("S11"), 0.2)
    np.testing.assert_allclose(table.get_complex("S21"), 0.48j)
    np.testing.assert_array_equal(table["freq"], FREQ)


def test_text_vector_is_a_column(read_arrays):
    table = read_arrays({"metal": np.array(["M5", "M10", "M5"]), "freq": FREQ, "w": W, "q": GAIN})
    assert table.get_text("metal")[::4].tolist() == ["M5", "M10", "M5"]


def test_table_option_selects_another_shape(read_arrays):
    arrays = {"a": np.arange(5), "b": np.arange(5), "c": np.arange(3)}
    assert list(read_arrays(arrays).columns) == ["a", "b"]
    assert list(read_arrays(arrays, table="c").columns) == ["c"]


def test_vector_that_fits_two_axes_raises(read_arrays):
    with pytest.raises(RfannError, match=r"vd has the shape \(3,\), which fits several axes"):
        read_arrays({"vd": W, "vg": W, "id": np.eye(3)})


@pytest.mark.parametrize("format_file", [format_mat, format_mat73])
def test_structure_fields_are_qualified_only_if_their_names_repeat(read_text, format_file):
    content = format_file({"cold": {"w": W, "q": W}, "hot": {"q": 2 * W}})
    assert set(read_text("a.mat", content).columns) == {"w", "cold_q", "hot_q"}


def test_structure_array_gives_one_design_for_each_element(read_text):
    runs = np.array(list(zip(W, GAIN, strict=True)), [("w", object), ("gain", object)])
    table = read_text("a.mat", format_mat({"runs": runs, "freq": FREQ}))
    np.testing.assert_array_equal(table["gain"], table["w"] * table["freq"] / 1e9)


@pytest.mark.skipif(not MATLAB_FILES.is_dir(), reason="SciPy was installed without its test data")
def test_files_that_matlab_wrote():
    for name in ("testdouble_4.2c_SOL2", "testdouble_7.4_GLNX86", "testhdf5_7.4_GLNX86"):
        table = read_file(MATLAB_FILES / f"{name}.mat")
        np.testing.assert_allclose(table["testdouble"], np.arange(9) * np.pi / 4)
    with pytest.raises(RfannError, match="cannot read matstring1, matstring2: only MATLAB"):
        read_file(MATLAB_FILES / "testmatlabstring_7_WIN64.mat")


def test_structured_npy_gives_its_fields(read_text):
    np.save(stream := io.BytesIO(), np.array([(1, 2.5), (2, 3.5)], [("n", int), ("q", float)]))
    assert read_text("a.npy", stream.getvalue()).to_matrix("nq").tolist() == [[1, 2], [2.5, 3.5]]


def test_pickled_array_is_never_loaded(read_text, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    objects = np.array([Payload()])
    np.save(stream := io.BytesIO(), objects)
    for content in (stream.getvalue(), format_npz({"x": objects})):
        with pytest.raises(RfannError, match="pickled Python objects"):
            read_text("a.bin", content)
    assert list(read_text("a.npz", format_npz({"x": objects, "w": W})).columns) == ["w"]
    assert not (tmp_path / "unpickled").exists()
