"""Parsing a model while its weights stay in the file.

Protobuf would copy every weight into memory. So the message is first rewritten with each large
tensor's bytes replaced by an external-data entry whose location is empty, which means this file.
"""

from collections.abc import Iterator
from typing import TypeAlias

import onnx
from google.protobuf.message import DecodeError

_LARGE = 4096
_MOST_DEPTH = 100  # Protobuf's own limit.
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5

# For each message, the fields that lead to tensors.
_ROUTES = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
}
_DATA_TYPE, _FLOAT_DATA, _RAW_DATA = 2, 4, 9
_LISTS = (7, 8, 9)  # An attribute's floats, integers and strings.

# A field's number, and where it starts, where its contents start and where it ends.
_Field: TypeAlias = tuple[int, int, int, int]


def parse_model(data: memoryview) -> onnx.ModelProto:
    model = onnx.ModelProto()
    model.ParseFromString(_without_weights(data, 0, len(data), "model", 0))
    return model


def _without_weights(data: memoryview, start: int, end: int, message: str, depth: int) -> bytes:
    if message == "tensor":
        return _tensor_without_data(data, start, end)
    if depth > _MOST_DEPTH:
        raise DecodeError("its subgraphs are nested too deeply")
    parts: list[bytes | memoryview] = []
    for number, head, body, tail in _fields(data, start, end):
        if message == "attribute" and number in _LISTS:  # A forest's have millions of fields.
            return bytes(data[start:end])
        if tail - body > _LARGE and (inner := _ROUTES[message].get(number)):
            smaller = _without_weights(data, body, tail, inner, depth + 1)
            parts += [
                _encode_varint(number << 3 | _DELIMITED),
                _encode_varint(len(smaller)),
                smaller,
            ]
        else:
            parts.append(data[head:tail])
    return b"".join(parts)


def _tensor_without_data(data: memoryview, start: int, end: int) -> bytes:
    kept: list[memoryview] = []
    reference = onnx.TensorProto()
    holders = {_RAW_DATA}
    for number, head, body, tail in _fields(data, start, end):
        if number == _DATA_TYPE and data[body:tail] == bytes([onnx.TensorProto.FLOAT]):
            holders.add(_FLOAT_DATA)  # Packed floats are laid out as raw data is.
        if number in holders and tail - body > _LARGE:
            reference.data_location = onnx.TensorProto.EXTERNAL
            reference.external_data.add(key="location", value="")  # Overrides any stale one.
            reference.external_data.add(key="offset", value=str(body))
            reference.external_data.add(key="length", value=str(tail - body))
        else:
            kept.append(data[head:tail])
    # Of two values for a field, protobuf takes the later.
    return b"".join([*kept, reference.SerializeToString()])


def _fields(data: memoryview, position: int, end: int) -> Iterator[_Field]:
    while position < end:
        key, body = _decode_varint(data, position, end)
        wire_type = key & 7
        if wire_type == _DELIMITED:
            length, body = _decode_varint(data, body, end)
            tail = body + length
        elif wire_type == _VARINT:
            _, tail = _decode_varint(data, body, end)
        elif wire_type in (_FIXED32, _FIXED64):
            tail = body + (4 if wire_type == _FIXED32 else 8)
        else:
            raise DecodeError(f"byte {position:,} does not start a field")
        if tail > end:
            raise DecodeError(f"the field at byte {position:,} is cut short")
        yield key >> 3, position, body, tail
        position = tail


def _decode_varint(data: memoryview, start: int, end: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : min(start + 10, end)]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise DecodeError(f"the number at byte {start:,} is cut short")


def _encode_varint(value: int) -> bytes:
    digits = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([*(digit | 0x80 for digit in digits[:-1]), digits[-1]])
