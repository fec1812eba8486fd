"""The options of operators: the built-in tables, and the FlexBuffers of custom operators."""

import struct
from typing import Any

from armnn_tflite._format.flatbuffer import (
    BOOL,
    BYTE,
    FLOAT,
    INT,
    INTS,
    STRING,
    ULONG,
    UNUSED,
    Layout,
    refused,
    scalar,
    vector,
)

_ONE, _TRUE = scalar("i", 1), scalar("?", True)
_STRIDED = {"padding": BYTE, "stride_w": INT, "stride_h": INT}
_DILATED = {"activation": BYTE, "dilation_w": _ONE, "dilation_h": _ONE}
_CLIPPED = {"activation": BYTE, "cell_clip": FLOAT, "projection_clip": FLOAT}
_RETIRED = refused("this variant comes from a retired converter; convert the model again")
SECOND_UNION = 1000  # Added to the tags of `BuiltinOptions2`.

# Operators -> their table's tag in the `BuiltinOptions` union, and its layout.
_TABLES = {
    "CONV_2D": (1, Layout(**_STRIDED, **_DILATED, bias_type=BYTE)),
    "DEPTHWISE_CONV_2D": (2, Layout(**_STRIDED, multiplier=UNUSED, **_DILATED)),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": (
        5,
        Layout(**_STRIDED, filter_w=INT, filter_h=INT, activation=BYTE),
    ),
    "SVDF": (6, Layout(rank=INT, activation=BYTE, asymmetric=BOOL)),
    "RNN": (7, Layout(activation=BYTE, asymmetric=BOOL)),
    "FULLY_CONNECTED": (
        8,
        Layout(activation=BYTE, shuffled=_RETIRED, keep_dims=BOOL, asymmetric=BOOL, bias_type=BYTE),
    ),
    "SOFTMAX": (9, Layout(beta=FLOAT)),
    "CONCATENATION": (10, Layout(axis=INT, activation=BYTE)),
    "ADD": (11, Layout(activation=BYTE, power_of_two=_TRUE)),
    "L2_NORMALIZATION": (12, Layout(activation=BYTE)),
    "LOCAL_RESPONSE_NORMALIZATION": (13, Layout(radius=INT, bias=FLOAT, alpha=FLOAT, beta=FLOAT)),
    "LSTM": (14, Layout(**_CLIPPED, basic=_RETIRED, asymmetric=BOOL)),
    "RESIZE_BILINEAR": (
        15,
        Layout(height=UNUSED, width=UNUSED, align_corners=BOOL, half_pixel_centers=BOOL),
    ),
    "RESHAPE": (17, Layout(shape=INTS)),
    "SPACE_TO_DEPTH": (19, Layout(block=INT)),
    "MUL": (21, Layout(activation=BYTE)),
    "GATHER": (23, Layout(axis=INT, batch_rank=INT)),
    "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL": (
        27,
        Layout(keep_dims=BOOL),
    ),
    "SUB": (28, Layout(activation=BYTE, power_of_two=_TRUE)),
    "DIV": (29, Layout(activation=BYTE)),
    "SQUEEZE": (30, Layout(axes=INTS)),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (31, Layout(time_major=BOOL, activation=BYTE, asymmetric=BOOL)),
    "STRIDED_SLICE": (
        32,
        Layout(
            begin_mask=INT,
            end_mask=INT,
            ellipsis_mask=INT,
            new_axis_mask=INT,
            shrink_mask=INT,
            offset=BOOL,
        ),
    ),
    "TRANSPOSE_CONV": (49, Layout(**_STRIDED, activation=BYTE, bias_type=BYTE)),
    "FAKE_QUANT": (58, Layout(low=FLOAT, high=FLOAT, bits=INT, narrow_range=BOOL)),
    "PACK": (59, Layout(count=UNUSED, axis=INT)),
    "ONE_HOT": (61, Layout(axis=INT)),
    "UNPACK": (64, Layout(count=UNUSED, axis=INT)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (
        69,
        Layout(**_CLIPPED, merge=BOOL, time_major=_TRUE, asymmetric=BOOL),
    ),
    "BIDIRECTIONAL_SEQUENCE_RNN": (
        70,
        Layout(time_major=BOOL, activation=BYTE, merge=BOOL, asymmetric=BOOL),
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (
        71,
        Layout(**_CLIPPED, time_major=BOOL, asymmetric=BOOL, diagonal=BOOL),
    ),
    "RESIZE_NEAREST_NEIGHBOR": (74, Layout(align_corners=BOOL, half_pixel_centers=BOOL)),
    "LEAKY_RELU": (75, Layout(alpha=FLOAT)),
    "MIRROR_PAD": (77, Layout(mode=BYTE)),
    "REVERSE_SEQUENCE": (87, Layout(sequence_axis=INT, batch_axis=INT)),
    "IF": (92, Layout(then_branch=INT, else_branch=INT)),
    "WHILE": (93, Layout(condition=INT, body=INT)),
    "DEPTH_TO_SPACE": (94, Layout(block=INT)),
    "BATCH_MATMUL": (101, Layout(transpose_a=BOOL, transpose_b=BOOL, asymmetric=BOOL)),
    "CUMSUM": (102, Layout(exclusive=BOOL, reverse=BOOL)),
    "CALL_ONCE": (103, Layout(subgraph=INT)),
    "CONV_3D CONV_3D_TRANSPOSE": (
        106,
        Layout(
            padding=BYTE,
            stride_d=INT,
            stride_w=INT,
            stride_h=INT,
            activation=BYTE,
            dilation_d=_ONE,
            dilation_w=_ONE,
            dilation_h=_ONE,
        ),
    ),
    "VAR_HANDLE": (111, Layout(container=STRING, name=STRING)),
    "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL": (114, Layout(seed=ULONG, salt=ULONG)),
    "BUCKETIZE": (115, Layout(boundaries=vector("f"))),
    "GELU": (116, Layout(approximate=BOOL)),
    "STABLEHLO_COMPOSITE": (
        SECOND_UNION + 21,
        Layout(name=STRING, subgraph=INT, attributes=UNUSED, format=UNUSED, version=UNUSED),
    ),
}
BUILTIN_OPTIONS = {name: table for names, table in _TABLES.items() for name in names.split()}


def custom_options(data: bytes) -> dict[str, Any]:
    """The entries of a FlexBuffer map. Anything else is given whole, as `custom_options`."""
    if not data:
        return {}
    from flatbuffers import flexbuffers

    allowance = len(data)  # Containers may share their items, and so multiply them without end.

    def decode(item: Any) -> Any:
        nonlocal allowance
        allowance -= 1
        if allowance < 0:
            raise ValueError("more items than bytes")
        if item.IsMap:
            entries = item.AsMap
            return {key.AsKey: decode(entries[key.AsKey]) for key in entries.Keys}
        return [decode(element) for element in item.AsVector] if item.IsVector else item.Value

    try:
        if (root := flexbuffers.GetRoot(data)).IsMap:
            return dict(decode(root))
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, struct.error):
        pass
    return {"custom_options": data}
