"""One kept result as bytes: JSON and arrays behind a checksum. Reading one runs no code."""

import dataclasses
import hashlib
import io
import json
from collections.abc import Iterable

import numpy as np

_CHECKSUM_BYTES = 32


def encode(name: str, value: object) -> bytes:
    """The entry for plain data, arrays, and named tuples and dataclasses of those."""
    arrays: list[np.ndarray] = []

    def tagged(item: object) -> object:
        if isinstance(item, np.ndarray | np.generic):
            arrays.append(np.asarray(item))
            return ["array" if isinstance(item, np.ndarray) else "scalar", len(arrays) - 1]
        if item is None or isinstance(item, int | float | str):
            return item
        members: Iterable[object]
        if isinstance(item, dict):
            members = item.items()
        elif isinstance(item, list | tuple):
            members = item
        elif dataclasses.is_dataclass(item):
            members = (getattr(item, field.name) for field in dataclasses.fields(item))
        else:
            raise TypeError(f"a {type(item).__name__} is not plain data")
        return [type(item).__name__, [tagged(member) for member in members]]

    body = io.BytesIO()
    body.write(json.dumps(tagged(value)).encode() + b"\n")
    for array in arrays:
        np.save(body, array, allow_pickle=False)
    return _checksum(name, body.getvalue()) + body.getvalue()


def is_whole(name: str, data: bytes) -> bool:
    """Whether `data` is all that `encode` gave for this name."""
    return data[:_CHECKSUM_BYTES] == _checksum(name, data[_CHECKSUM_BYTES:])


def decode(data: bytes, records: Iterable[type]) -> object:
    """The value in a whole entry. `records` are the only classes that it may hold."""
    body = io.BytesIO(data[_CHECKSUM_BYTES:])
    tree = json.loads(body.readline())
    arrays = []
    while body.tell() < len(data) - _CHECKSUM_BYTES:
        arrays.append(np.lib.format.read_array(body, allow_pickle=False))
    containers = {"list": list, "tuple": tuple, "dict": dict}
    classes = {record.__name__: record for record in records}

    def built(item: object) -> object:
        if not isinstance(item, list):
            return item
        tag, content = item
        if tag in ("array", "scalar"):
            return arrays[content] if tag == "array" else arrays[content][()]
        members = [built(member) for member in content]
        return containers[tag](members) if tag in containers else classes[tag](*members)

    return built(tree)


def _checksum(name: str, body: bytes) -> bytes:
    return hashlib.sha256(name.encode() + body).digest()
