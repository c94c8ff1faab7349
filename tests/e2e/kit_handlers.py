"""Run by test_kit.py: calls the handlers of tests/kit in the library that KIT_LIBRARY names."""

import ctypes
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest


class Handler(ctypes.Structure):
    pass


Handler._fields_ = [
    ("name", ctypes.c_char_p),
    ("platform", ctypes.c_char_p),
    ("call", ctypes.CFUNCTYPE(None)),
    ("next", ctypes.POINTER(Handler)),
]
library = ctypes.CDLL(os.environ["KIT_LIBRARY"])
library.JaxkitDescribe.restype = ctypes.POINTER(ctypes.POINTER(Handler) * 2)
entry = library.JaxkitDescribe().contents[1]
while entry:
    jax.ffi.register_ffi_target(entry[0].name.decode(), jax.ffi.pycapsule(entry[0].call))
    entry = entry[0].next


def call(target, result, *operands, **attributes):
    return np.asarray(jax.ffi.ffi_call(target, result)(*operands, **attributes))


def test_a_kernel_for_the_first_release_of_the_kit():
    x = np.int32([1, 2])
    assert call("offset", x, x, by=np.int32(5)).tolist() == [6, 7]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["bfloat16", "float16"])
def test_conversions_are_numpy_s(name):
    every = np.arange(1 << 16, dtype=np.uint16).view(jnp.dtype(name))
    wide = every.astype(np.float32)
    np.testing.assert_array_equal(call(f"from_{name}", wide, every), wide)
    # Each value, and the neighbours of the points at which rounding turns.
    half = 1 << (15 if name == "bfloat16" else 12)
    steps = np.uint32([0, 1, half - 1, half, half + 1])[:, None]
    noise = np.random.default_rng(0).integers(1 << 32, size=300_001, dtype=np.uint32)
    values = np.concatenate([(wide.view(np.uint32) + steps).ravel(), noise]).view(np.float32)
    narrow = values.astype(every.dtype)
    actual = call(f"to_{name}", narrow, values)
    np.testing.assert_array_equal(actual.astype(np.float32), narrow.astype(np.float32))


def test_attributes_are_plain_parameters():
    y = np.zeros(6, np.float32)
    given = {"number": 2, "small": -3, "flag": True, "text": "four", "list": np.int64([0, 5])}
    assert call("attributes", y, **given).tolist() == [2, -3, 1, 4, 5, -1]
    assert call("attributes", y, **given, absent=np.float32(0.5))[5] == 0.5
    for wrong, message in [
        (given | {"small": 200}, "small is 200, outside"),
        (given | {"small": 1.5}, "`small` must be an integer"),
        (given | {"typo": 1}, "attributes: it got the unknown attribute `typo`"),
        ({"number": 1}, "`small` is missing"),
    ]:
        with pytest.raises(Exception, match=message):
            call("attributes", y, **wrong)


def test_buffers_may_be_optional_or_many():
    one, x = np.int32([0]), np.float32([0])
    assert call("count", [one]).tolist() == [[0]]
    assert call("count", [one, one], x, one, one).tolist() == [[12], [12]]
    with pytest.raises(Exception, match="takes 1 operands, not 2"):
        call("row_max", x, x, x)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_a_template_serves_each_of_its_types(dtype):
    x = np.random.default_rng(0).normal(size=(3001, 77)).astype(dtype)
    np.testing.assert_array_equal(call("row_max", x[:, 0], x), x.max(1))
    with pytest.raises(Exception, match="must be float32 or bfloat16"):
        call("row_max", np.int32([0]), np.int32([[0]]))
