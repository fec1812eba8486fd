"""`INetwork`: a method for each kind of layer."""

import copy
from typing import Any, TypeAlias

from armnn import ops
from pyarmnn._building import descriptors as d
from pyarmnn._building import (
    detection,
    elementwise,
    layout,
    linear,
    normalization,
    recurrent,
    reduction,
    windows,
)
from pyarmnn._building.assembly import BuiltModel
from pyarmnn._building.context import Lowering
from pyarmnn._building.slots import IConnectableLayer
from pyarmnn._building.views import ConcatDescriptor, SplitterDescriptor
from pyarmnn._errors import LibraryError, require_type
from pyarmnn._model import BoundModel
from pyarmnn._tensors import ConstTensor

__all__ = ["INetwork"]

Layer: TypeAlias = IConnectableLayer
Name: TypeAlias = str | None


class INetwork:
    def __init__(self, _parsed: BoundModel | None = None) -> None:
        self._parsed = _parsed
        self._inputs: dict[int, Layer] = {}
        self._outputs: dict[int, Layer] = {}

    def _model(self) -> BoundModel:
        return self._parsed or BuiltModel(self._inputs, self._outputs)

    def _add(
        self, lowering: Lowering, name: Name, *settings: Any, inputs: int = 1, outputs: int = 1
    ) -> Layer:
        """The layer keeps a copy of its descriptor and its weights."""
        if self._parsed:
            raise LibraryError("layers cannot be added to a parsed network")
        require_type(name or "", str, "a layer's name")
        return Layer(name or "", inputs, outputs, lowering, copy.deepcopy(settings))

    def _bind(self, ports: dict[int, Layer], binding: int, layer: Layer) -> Layer:
        if ports.setdefault(binding, layer) is not layer:
            raise LibraryError(f"a layer has already been added with the id {binding}")
        return layer

    def AddInputLayer(self, id: int, name: Name = None) -> Layer:
        return self._bind(self._inputs, id, self._add(elementwise.identity, name, inputs=0))

    def AddOutputLayer(self, id: int, name: Name = None) -> Layer:
        return self._bind(self._outputs, id, self._add(elementwise.identity, name, outputs=0))

    def AddActivationLayer(
        self, activationDescriptor: d.ActivationDescriptor, name: Name = None
    ) -> Layer:
        return self._add(elementwise.activation, name, activationDescriptor)

    def AddAdditionLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.binary(ops.BinaryKind.ADD), name, inputs=2)

    def AddArgMinMaxLayer(self, desc: d.ArgMinMaxDescriptor, name: Name = None) -> Layer:
        return self._add(reduction.arg_min_max, name, desc)

    def AddBatchNormalizationLayer(
        self,
        desc: d.BatchNormalizationDescriptor,
        mean: ConstTensor,
        variance: ConstTensor,
        beta: ConstTensor,
        gamma: ConstTensor,
        name: Name = None,
    ) -> Layer:
        return self._add(normalization.batch, name, desc, mean, variance, beta, gamma)

    def AddBatchToSpaceNdLayer(
        self, batchToSpaceNdDescriptor: d.BatchToSpaceNdDescriptor, name: Name = None
    ) -> Layer:
        return self._add(layout.batch_to_space, name, batchToSpaceNdDescriptor)

    def AddCastLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.identity, name)

    def AddChannelShuffleLayer(
        self, descriptor: d.ChannelShuffleDescriptor, name: Name = None
    ) -> Layer:
        return self._add(layout.channel_shuffle, name, descriptor)

    def AddComparisonLayer(
        self, comparisonDescriptor: d.ComparisonDescriptor, name: Name = None
    ) -> Layer:
        return self._add(elementwise.comparison, name, comparisonDescriptor, inputs=2)

    def AddConcatLayer(self, concatDescriptor: ConcatDescriptor, name: Name = None) -> Layer:
        return self._add(
            layout.concat, name, concatDescriptor, inputs=concatDescriptor.GetNumViews()
        )

    def AddConstantLayer(self, input: ConstTensor, name: Name = None) -> Layer:
        return self._add(elementwise.constant, name, input, inputs=0)

    def AddConvolution2dLayer(
        self,
        convolution2dDescriptor: d.Convolution2dDescriptor,
        weights: ConstTensor,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        return self._add(windows.convolution, name, convolution2dDescriptor, weights, biases)

    def AddConvolution3dLayer(
        self, convolution3dDescriptor: d.Convolution3dDescriptor, name: Name = None
    ) -> Layer:
        return self._add(
            windows.convolution_3d,
            name,
            convolution3dDescriptor,
            inputs=3 if convolution3dDescriptor.m_BiasEnabled else 2,
        )

    def AddDepthToSpaceLayer(
        self, depthToSpaceDescriptor: d.SpaceToDepthDescriptor, name: Name = None
    ) -> Layer:
        return self._add(layout.depth_to_space, name, depthToSpaceDescriptor)

    def AddDepthwiseConvolution2dLayer(
        self,
        convolution2dDescriptor: d.DepthwiseConvolution2dDescriptor,
        weights: ConstTensor,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        return self._add(windows.depthwise, name, convolution2dDescriptor, weights, biases)

    def AddDequantizeLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.identity, name)

    def AddDetectionPostProcessLayer(
        self, descriptor: d.DetectionPostProcessDescriptor, anchors: ConstTensor, name: Name = None
    ) -> Layer:
        return self._add(detection.post_process, name, descriptor, anchors, inputs=2, outputs=4)

    def AddDivisionLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.binary(ops.BinaryKind.DIV), name, inputs=2)

    def AddElementwiseUnaryLayer(
        self, elementwiseUnaryDescriptor: d.ElementwiseUnaryDescriptor, name: Name = None
    ) -> Layer:
        return self._add(elementwise.unary, name, elementwiseUnaryDescriptor)

    def AddFillLayer(self, fillDescriptor: d.FillDescriptor, name: Name = None) -> Layer:
        return self._add(elementwise.fill, name, fillDescriptor)

    def AddFloorLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.floor, name)

    def AddFullyConnectedLayer(
        self,
        fullyConnectedDescriptor: d.FullyConnectedDescriptor,
        weights: ConstTensor | Name = None,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        """Without weights, it takes them, and any biases, through its input slots."""
        descriptor = fullyConnectedDescriptor
        if isinstance(weights, ConstTensor):
            return self._add(linear.fully_connected, name, descriptor, weights, biases)
        inputs = 3 if descriptor.m_BiasEnabled else 2
        name = weights or name  # In this form the name comes second.
        return self._add(linear.fully_connected_by_slots, name, descriptor, inputs=inputs)

    def AddGatherLayer(self, descriptor: d.GatherDescriptor, name: Name = None) -> Layer:
        return self._add(layout.gather, name, descriptor, inputs=2)

    def AddInstanceNormalizationLayer(
        self, desc: d.InstanceNormalizationDescriptor, name: Name = None
    ) -> Layer:
        return self._add(normalization.instance, name, desc)

    def AddL2NormalizationLayer(
        self, desc: d.L2NormalizationDescriptor, name: Name = None
    ) -> Layer:
        return self._add(normalization.l2, name, desc)

    def AddLogSoftmaxLayer(
        self, logSoftmaxDescriptor: d.SoftmaxDescriptor, name: Name = None
    ) -> Layer:
        return self._add(normalization.log_softmax, name, logSoftmaxDescriptor)

    def AddLogicalBinaryLayer(
        self, descriptor: d.LogicalBinaryDescriptor, name: Name = None
    ) -> Layer:
        return self._add(elementwise.logical, name, descriptor, inputs=2)

    def AddLstmLayer(
        self, descriptor: d.LstmDescriptor, params: d.LstmInputParams, name: Name = None
    ) -> Layer:
        return self._add(recurrent.lstm, name, descriptor, params, inputs=3, outputs=4)

    def AddMaximumLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.binary(ops.BinaryKind.MAXIMUM), name, inputs=2)

    def AddMeanLayer(self, meanDescriptor: d.MeanDescriptor, name: Name = None) -> Layer:
        return self._add(reduction.mean, name, meanDescriptor)

    def AddMergeLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.placeholder, name, inputs=2)

    def AddMinimumLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.binary(ops.BinaryKind.MINIMUM), name, inputs=2)

    def AddMultiplicationLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.binary(ops.BinaryKind.MUL), name, inputs=2)

    def AddNormalizationLayer(
        self, normalizationDescriptor: d.NormalizationDescriptor, name: Name = None
    ) -> Layer:
        return self._add(normalization.local, name, normalizationDescriptor)

    def AddPadLayer(self, padDescriptor: d.PadDescriptor, name: Name = None) -> Layer:
        return self._add(layout.pad, name, padDescriptor)

    def AddPermuteLayer(self, permuteDescriptor: d.PermuteDescriptor, name: Name = None) -> Layer:
        return self._add(layout.permute, name, permuteDescriptor)

    def AddPooling2dLayer(
        self, pooling2dDescriptor: d.Pooling2dDescriptor, name: Name = None
    ) -> Layer:
        return self._add(windows.pooling, name, pooling2dDescriptor)

    def AddPreluLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.binary(ops.BinaryKind.PRELU), name, inputs=2)

    def AddQuantizeLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.identity, name)

    def AddQuantizedLstmLayer(self, params: d.QuantizedLstmInputParams, name: Name = None) -> Layer:
        return self._add(recurrent.quantized_lstm, name, params, inputs=3, outputs=2)

    def AddRankLayer(self, name: Name = None) -> Layer:
        return self._add(layout.rank, name)

    def AddReduceLayer(self, reduceDescriptor: d.ReduceDescriptor, name: Name = None) -> Layer:
        return self._add(reduction.reduce, name, reduceDescriptor)

    def AddReshapeLayer(self, reshapeDescriptor: d.ReshapeDescriptor, name: Name = None) -> Layer:
        return self._add(layout.reshape, name, reshapeDescriptor)

    def AddResizeLayer(self, resizeDescriptor: d.ResizeDescriptor, name: Name = None) -> Layer:
        return self._add(windows.resize, name, resizeDescriptor)

    def AddShapeLayer(self, name: Name = None) -> Layer:
        return self._add(layout.shape, name)

    def AddSliceLayer(self, sliceDescriptor: d.SliceDescriptor, name: Name = None) -> Layer:
        return self._add(layout.slice_of, name, sliceDescriptor)

    def AddSoftmaxLayer(self, softmaxDescriptor: d.SoftmaxDescriptor, name: Name = None) -> Layer:
        return self._add(normalization.softmax, name, softmaxDescriptor)

    def AddSpaceToBatchNdLayer(
        self, spaceToBatchNdDescriptor: d.SpaceToBatchNdDescriptor, name: Name = None
    ) -> Layer:
        return self._add(layout.space_to_batch, name, spaceToBatchNdDescriptor)

    def AddSpaceToDepthLayer(
        self, spaceToDepthDescriptor: d.SpaceToDepthDescriptor, name: Name = None
    ) -> Layer:
        return self._add(layout.space_to_depth, name, spaceToDepthDescriptor)

    def AddSplitterLayer(self, splitterDescriptor: SplitterDescriptor, name: Name = None) -> Layer:
        return self._add(
            layout.split, name, splitterDescriptor, outputs=splitterDescriptor.GetNumViews()
        )

    def AddStackLayer(self, descriptor: d.StackDescriptor, name: Name = None) -> Layer:
        return self._add(layout.stack, name, descriptor, inputs=descriptor.m_NumInputs)

    def AddStandInLayer(self, descriptor: d.StandInDescriptor, name: Name = None) -> Layer:
        return self._add(
            elementwise.placeholder,
            name,
            descriptor,
            inputs=descriptor.m_NumInputs,
            outputs=descriptor.m_NumOutputs,
        )

    def AddStridedSliceLayer(
        self, stridedSliceDescriptor: d.StridedSliceDescriptor, name: Name = None
    ) -> Layer:
        return self._add(layout.strided_slice, name, stridedSliceDescriptor)

    def AddSubtractionLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.binary(ops.BinaryKind.SUB), name, inputs=2)

    def AddSwitchLayer(self, name: Name = None) -> Layer:
        return self._add(elementwise.placeholder, name, inputs=2, outputs=2)

    def AddTransposeLayer(
        self, transposeDescriptor: d.TransposeDescriptor, name: Name = None
    ) -> Layer:
        return self._add(layout.transpose, name, transposeDescriptor)

    def AddTransposeConvolution2dLayer(
        self,
        descriptor: d.TransposeConvolution2dDescriptor,
        weights: ConstTensor,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        return self._add(windows.transpose_convolution, name, descriptor, weights, biases)
