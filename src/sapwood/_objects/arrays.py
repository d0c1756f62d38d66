"""NumPy's arrays, scalars and generators. NumPy is imported only for a save that holds one."""

import importlib
import json
import math
import re
import sys
from typing import Any

from .errors import Unreadable, expect, expect_list, refusal, require
from .kind import Kind, Parts
from .values import from_base64, to_base64

_PLAIN_DTYPE = re.compile(r"[<>|][biufcSUVMm]\d{1,9}(\[\w+\])?")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_MAX_POOL = 1024  # words in a SeedSequence, which has 4 unless told otherwise


def _numpy(module: str = "numpy") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Unreadable("the save holds NumPy objects: install numpy") from error


def _describe(dtype: Any) -> Any:
    if dtype.metadata:
        raise refusal(_numpy().dtype, "this one has metadata")
    if dtype.subdtype is not None:
        return [_describe(dtype.base), dtype.shape]
    if dtype.names is not None:
        formats = [_describe(dtype[name]) for name in dtype.names]
        offsets = [dtype.fields[name][1] for name in dtype.names]
        titles = [(*dtype.fields[name], None)[2] for name in dtype.names]
        if not all(title is None or type(title) is str for title in titles):
            raise refusal(_numpy().dtype, "this one has a title that is not a string")
        layout = {"offsets": offsets, "itemsize": dtype.itemsize, "aligned": dtype.isalignedstruct}
        return {"names": dtype.names, "formats": formats, "titles": titles, **layout}
    if not _PLAIN_DTYPE.fullmatch(dtype.str) or not dtype.itemsize:
        raise refusal(_numpy().ndarray, f"this one has the dtype {dtype}")
    return dtype.str


def _build_dtype(description: Any) -> Any:
    if type(description) is list:
        base, shape = description
        return _numpy().dtype((_build_dtype(base), tuple(expect_list(shape, int))))
    if type(description) is dict:
        keys = description.keys() & {"names", "titles", "offsets", "itemsize", "aligned"}
        fields = {key: description[key] for key in keys}
        return _numpy().dtype(fields | {"formats": [_build_dtype(each) for each in description["formats"]]})
    require(_PLAIN_DTYPE.fullmatch(description), "an array has an unknown dtype")
    return _numpy().dtype(description)


def _dtype_text(dtype: Any) -> str:
    return json.dumps(_describe(dtype))


def _dtype(text: Any) -> Any:
    require(expect(text, str).count("[") < 1000 > text.count("{"), "a dtype has too many parts")
    return _build_dtype(json.loads(text))


def _ints(values: Any) -> list[int]:
    return expect_list(list(expect(values, tuple)), int)


def _axes_in_memory(array: Any) -> tuple[int, ...]:
    return tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))


def _is_dense(array: Any) -> bool:
    return bool(array.transpose(_axes_in_memory(array)).flags.c_contiguous)


def _owner_of(array: Any) -> Any:
    """What has the memory of an array that does not own it. Pickle leaves it in bytes or a bytearray."""
    return array.base.obj if type(array.base) is memoryview else array.base


def _as_array(owner: Any) -> Any:
    return _numpy().frombuffer(owner, "u1") if type(owner) is bytearray else owner


def _split_array(array: Any) -> Parts:
    if (owner := _owner_of(array)) is not None and type(owner) is not bytes:
        raise refusal(type(array), f"this one shares its memory with a {type(owner).__name__}")
    dtype, axes = _dtype_text(array.dtype), _axes_in_memory(array)
    return (dtype, array.shape, axes, to_base64(array.transpose(axes).tobytes()), array.flags.writeable), ()


def _make_array(dtype: Any, shape: Any, axes: Any, text: Any, writeable: Any) -> Any:
    numpy, shape, axes = _numpy(), _ints(shape), _ints(axes)
    stored = numpy.frombuffer(from_base64(text), _dtype(dtype)).reshape([shape[axis] for axis in axes])
    array = stored.transpose(numpy.argsort(axes)).copy(order="K")
    array.flags.writeable = expect(writeable, bool)
    return array


def _split_view(view: Any) -> Parts:
    owner = _owner_of(view)
    if not _is_dense(memory := _as_array(owner)):
        raise refusal(type(view), "this one is a view of memory with gaps")
    offset = view.ctypes.data - memory.ctypes.data if view.size else 0
    return (owner, _dtype_text(view.dtype), view.shape, view.strides, offset, view.flags.writeable), ()


def _make_view(owner: Any, dtype: Any, shape: Any, strides: Any, offset: Any, writeable: Any) -> Any:
    numpy, dtype, shape, strides = _numpy(), _dtype(dtype), _ints(shape), _ints(strides)
    owner = _as_array(owner)
    require(_is_dense(expect(owner, numpy.ndarray)) and not owner.dtype.hasobject, "a view has no owner")
    require(len(shape) <= 64 and min(shape, default=0) >= 0, "a view has an impossible shape")
    # NumPy's own check of the bounds can overflow.
    spans = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    first = expect(offset, int) + sum(span for span in spans if span < 0)
    end = offset + sum(span for span in spans if span > 0) + dtype.itemsize
    require(not math.prod(shape) or 0 <= first <= end <= owner.nbytes, "a view is outside its array")
    was_writeable = owner.flags.writeable
    if owner.flags.owndata:  # it may have been locked after the view was taken
        owner.flags.writeable = True
    try:
        view = numpy.ndarray(shape, dtype, owner.ravel(order="K"), offset, strides)
        view.flags.writeable = expect(writeable, bool)
    finally:
        owner.flags.writeable = was_writeable
    return view


def _split_scalar(scalar: Any) -> Parts:
    if isinstance(scalar.base, _numpy().ndarray):
        raise refusal(type(scalar), "this one is a record inside an array")
    array = _numpy().asarray(scalar)
    return (_dtype_text(array.dtype), to_base64(array.tobytes())), ()


def _make_scalar(dtype: Any, text: Any) -> Any:
    (scalar,) = _numpy().frombuffer(from_base64(text), _dtype(dtype))
    return scalar.copy() if isinstance(scalar, _numpy().void) else scalar


def _split_bit_generator(bits: Any) -> Parts:
    seeds = getattr(bits.seed_seq, "state", None)  # what `spawn` goes on from
    return [json.dumps(each, default=lambda array: array.tolist()) for each in (bits.state, seeds)], ()


def _make_bit_generator(*texts: Any) -> Any:
    require(all(expect(text, str).count("[") + text.count("{") < 16 for text in texts), "a state is nested")
    random, (state, seeds) = _numpy("numpy.random"), map(json.loads, texts)
    require(state["bit_generator"] in _BIT_GENERATORS, "a generator is of an unknown kind")
    # NumPy indexes with these unchecked.
    in_range = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    require(in_range and (seeds is None or seeds["pool_size"] <= _MAX_POOL), "a generator is out of range")
    bits = getattr(random, state["bit_generator"])(0 if seeds is None else random.SeedSequence(**seeds))
    bits.state = state
    return bits


def _make_generator(bits: Any) -> Any:
    random = _numpy("numpy.random")
    return random.Generator(expect(bits, *[getattr(random, name) for name in _BIT_GENERATORS]))


_ARRAY = Kind("numpy-array", (), _split_array, _make_array)
_VIEW = Kind("numpy-view", (), _split_view, _make_view)
_SCALAR = Kind("numpy-scalar", (), _split_scalar, _make_scalar)
_DTYPE = Kind("numpy-dtype", (), lambda dtype: ((_dtype_text(dtype),), ()), _dtype)
_BITS = Kind("numpy-bit-generator", (), _split_bit_generator, _make_bit_generator)
_GENERATOR = Kind("numpy-generator", (), lambda generator: ((generator.bit_generator,), ()), _make_generator)
KINDS = [_ARRAY, _VIEW, _SCALAR, _DTYPE, _BITS, _GENERATOR]


def kind_of(obj: Any) -> Kind | None:
    cls, numpy, random = type(obj), sys.modules.get("numpy"), sys.modules.get("numpy.random")
    if numpy is None or cls.__module__.partition(".")[0] != "numpy":
        return None
    if cls is numpy.ndarray:
        return _VIEW if type(_owner_of(obj)) in (cls, bytearray) else _ARRAY
    if issubclass(cls, numpy.generic):
        return _SCALAR
    if issubclass(cls, numpy.dtype):
        return _DTYPE
    if random is not None and cls is random.Generator:
        return _GENERATOR
    return _BITS if cls.__name__ in _BIT_GENERATORS else None
