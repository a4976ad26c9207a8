"""The model file: a zip of `model.json` and `.npy` members. Nothing in it is ever executed."""

import inspect
import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from gymnasium import spaces

from pbrl_gym import checks, sources
from pbrl_gym.files import PathLike, atomic
from pbrl_gym.interop import sb3

FORMAT, VERSION = "pbrl-gym model", 3
MAX_BYTES = 4 * 2**30
"""The most that a model may take once unpacked."""
_HEADER, _MAX_HEADER_BYTES = "model.json", 2**24
_UNSAFE = re.compile(r"[^A-Za-z0-9_]|^$")
_SOURCES = {name: getattr(sources, name) for name in set(sources.__all__) - {"Source", "Stream"}}
NUMBERS = "biufc"
"""The kinds of array that a file may hold."""
Content = dict[str, Any]
"""What a file holds, or a part of it: JSON data, arrays, spaces and sources."""
Target = PathLike | IO[bytes]


def with_suffix(path: PathLike) -> Path:
    """`path`, with ".zip" added unless it ends so."""
    path = Path(path)
    return path if path.suffix.lower() == ".zip" else path.with_name(path.name + ".zip")


def write(target: Target, content: Content) -> None:
    """Save `content`. A failure leaves the previous file whole."""
    arrays: dict[str, np.ndarray] = {}
    header = json.dumps(
        _encode({"format": FORMAT, "version": VERSION, **content}, "", arrays), indent=1
    )
    size = sum(array.nbytes for array in arrays.values()) + _MAX_HEADER_BYTES
    checks.count("the model's size in bytes", size, 0, MAX_BYTES)
    checks.count("the size of the model's settings in bytes", len(header), 0, _MAX_HEADER_BYTES)
    with _opened(target) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, True, 1) as zip_:
        zip_.writestr(_HEADER, header)
        for name, array in arrays.items():
            zip_.compression = zipfile.ZIP_DEFLATED if _shrinks(array) else zipfile.ZIP_STORED
            with zip_.open(name, "w", force_zip64=True) as member:
                _write_array(member, np.asarray(array, order="C"))


def _write_array(file: IO[bytes], array: np.ndarray) -> None:
    """As `np.save`, which would copy the array on its way into a zip."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)


def _shrinks(array: np.ndarray) -> bool:
    """Whether deflating is worth its time: sparse tables shrink, and measured values do not."""
    sample = array.flat[array.size // 2 : array.size // 2 + 2048].tobytes()
    return 3 * len(zlib.compress(sample, 1)) < len(sample)


@contextmanager
def _opened(target: Target) -> Iterator[IO[bytes]]:
    if isinstance(target, str | os.PathLike):
        with atomic(with_suffix(target)) as file:
            yield file
    else:
        yield target


@contextmanager
def reporting_damage(target: Target) -> Iterator[None]:
    """Report any sign of malformed content as a fault of the file."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, AssertionError, OverflowError) as error:
        raise ValueError(f"{target} is damaged: {error!r}") from error


def read(target: Target) -> Content:
    """What `write` saved. A cut, foreign, oversized or newer file raises `ValueError`."""
    if isinstance(target, str | os.PathLike):
        # `save` always writes the suffix, so that file is the one meant if both exist.
        given, suffixed = Path(target), with_suffix(target)
        target = given if given.is_file() and not suffixed.exists() else suffixed
    try:
        with zipfile.ZipFile(target) as zip_, reporting_damage(target):
            header = _header(zip_, target)
            unread = set(zip_.namelist())
            return dict(json.loads(header, object_hook=lambda item: _decode(item, zip_, unread)))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise ValueError(f"{target} is damaged, cut short or not a model file: {error}") from error
    except json.JSONDecodeError as error:
        raise ValueError(f"{target} is damaged: {_HEADER} is not JSON ({error})") from error


def _header(zip_: zipfile.ZipFile, name: Target) -> bytes:
    size = sum(member.file_size for member in zip_.infolist())
    if size > MAX_BYTES:
        raise ValueError(f"{name} unpacks to {size:,} bytes, past the limit of {MAX_BYTES:,}")
    if _HEADER not in zip_.namelist():
        maker = ": it looks like Stable-Baselines3's" if sb3.is_model_file(zip_.namelist()) else ""
        raise ValueError(f"{name} is not a pbrl-gym model{maker}")
    if zip_.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
        raise ValueError(f"{name} has a {_HEADER} past the limit of {_MAX_HEADER_BYTES:,} bytes")
    with zip_.open(_HEADER) as member:
        text = member.read(_MAX_HEADER_BYTES)
    header = json.loads(text)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError(f"{name} is not a pbrl-gym model")
    if header["version"] > VERSION:
        raise ValueError(
            f"{name} has format version {header['version']}, newer than the {VERSION} that this "
            "release reads: upgrade pbrl-gym"
        )
    return text


def _array(zip_: zipfile.ZipFile, name: str) -> np.ndarray:
    try:
        with zip_.open(name) as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            size = member.tell() + math.prod(shape) * dtype.itemsize
            if dtype.kind not in NUMBERS or size != zip_.getinfo(name).file_size:
                raise ValueError(f"its header declares {dtype} of shape {shape}")
            member.seek(0)
            return np.lib.format.read_array(member, allow_pickle=False)
    except ValueError as error:
        raise ValueError(
            f"{zip_.filename} is damaged: {name} is no plain array: {error}"
        ) from error


def _encode(value: object, path: str, arrays: dict[str, np.ndarray]) -> object:
    """`value` as JSON data. Each array goes into `arrays`, named after its `path`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in NUMBERS:
        name = path.lstrip("/")
        while f"{name}.npy" in arrays:
            name += "_"
        arrays[f"{name}.npy"] = value
        return {"$array": f"{name}.npy"}
    if isinstance(value, list | tuple):
        return [_encode(each, f"{path}/{index}", arrays) for index, each in enumerate(value)]
    fields = value if isinstance(value, dict) else _described(value)
    if not all(isinstance(key, str) for key in fields):  # JSON would turn those keys into text
        fields = {"$pairs": list(fields.items())}
    return {
        key: _encode(each, f"{path}/{_UNSAFE.sub('_', key)[:100]}", arrays)
        for key, each in fields.items()
    }


def _described(value: object) -> Content:
    """A source or a space, as the fields that `_decode` builds it from."""
    if isinstance(value, sources.Source):
        name = type(value).__name__
        if _SOURCES.get(name) is type(value):
            return {"$source": name, **value.arguments()}
        return {"$other_source": repr(value)}
    if isinstance(value, spaces.Dict):
        return {"$space": "Dict", "spaces": list(value.items())}
    if isinstance(value, spaces.Tuple):
        return {"$space": "Tuple", "spaces": value.spaces}
    if isinstance(value, spaces.Box):
        return {"$space": "Box", "low": value.low, "high": value.high}
    if isinstance(value, spaces.Discrete):
        return {"$space": "Discrete", "n": value.n, "start": value.start, "dtype": str(value.dtype)}
    if isinstance(value, spaces.MultiDiscrete):
        return {"$space": "MultiDiscrete", "nvec": value.nvec, "start": value.start}
    if isinstance(value, spaces.MultiBinary):
        return {"$space": "MultiBinary", "n": value.n}
    raise TypeError(f"a model file cannot hold {value!r:.80}: settings must be plain data")


def _key(saved: object) -> Any:
    return tuple(map(_key, saved)) if isinstance(saved, list) else saved


def _discrete(n: int, start: int, dtype: str) -> spaces.Discrete:
    if "dtype" in inspect.signature(spaces.Discrete.__init__).parameters:
        return spaces.Discrete(n, start=start, dtype=dtype)
    # Before Gymnasium 1.2.2 every Discrete is int64, so only that can match an environment.
    return spaces.Discrete(n, start=start)


def _decode(item: Content, zip_: zipfile.ZipFile, unread: set[str]) -> object:
    match item:
        case {"$array": name}:
            unread.remove(name)  # a member named twice would multiply the size past its limit
            return _array(zip_, name)
        case {"$pairs": pairs}:
            return {_key(key): value for key, value in pairs}
        case {"$source": name, **arguments}:
            inner = arguments.get("source")
            return inner if isinstance(inner, dict) else _SOURCES[name](**arguments)
        case {"$space": "Dict", "spaces": parts}:
            return spaces.Dict([(_key(key), part) for key, part in parts])
        case {"$space": "Tuple", "spaces": parts}:
            return spaces.Tuple(parts)
        case {"$space": "Box", "low": low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype)
        case {"$space": "Discrete", "n": n, "start": start, "dtype": dtype}:
            return _discrete(n, start, dtype)
        case {"$space": "MultiDiscrete", "nvec": nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, nvec.dtype, start=start)
        case {"$space": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
    return item


def copy_into(target: np.ndarray, saved: object, name: str) -> None:
    """Fill one of a model's arrays from the file, if what the file holds fits it."""
    if not isinstance(saved, np.ndarray) or (saved.shape, saved.dtype) != (
        target.shape,
        target.dtype,
    ):
        raise ValueError(f"the saved {name} does not fit the model's settings and spaces")
    target[...] = saved
