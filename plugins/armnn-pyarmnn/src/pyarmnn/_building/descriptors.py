"""The layers' settings. Strides start at 1, where Arm NN's start at a useless 0."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs

from pyarmnn import _enums as enums
from pyarmnn._errors import LibraryError
from pyarmnn._tensor_info import TensorShape
from pyarmnn._tensors import ConstTensor

__all__ = [
    "ActivationDescriptor",
    "ArgMinMaxDescriptor",
    "BatchNormalizationDescriptor",
    "BatchToSpaceNdDescriptor",
    "ChannelShuffleDescriptor",
    "ComparisonDescriptor",
    "Convolution2dDescriptor",
    "Convolution3dDescriptor",
    "DepthToSpaceDescriptor",
    "DepthwiseConvolution2dDescriptor",
    "DetectionPostProcessDescriptor",
    "ElementwiseUnaryDescriptor",
    "FakeQuantizationDescriptor",
    "FillDescriptor",
    "FullyConnectedDescriptor",
    "GatherDescriptor",
    "InstanceNormalizationDescriptor",
    "L2NormalizationDescriptor",
    "LogSoftmaxDescriptor",
    "LogicalBinaryDescriptor",
    "LstmDescriptor",
    "LstmInputParams",
    "MeanDescriptor",
    "NormalizationDescriptor",
    "PadDescriptor",
    "PermutationVector",
    "PermuteDescriptor",
    "Pooling2dDescriptor",
    "QuantizedLstmInputParams",
    "ReduceDescriptor",
    "ReshapeDescriptor",
    "ResizeDescriptor",
    "SliceDescriptor",
    "SoftmaxDescriptor",
    "SpaceToBatchNdDescriptor",
    "SpaceToDepthDescriptor",
    "StackDescriptor",
    "StandInDescriptor",
    "StridedSliceDescriptor",
    "TransposeConvolution2dDescriptor",
    "TransposeDescriptor",
]

Pairs: TypeAlias = Sequence[Sequence[int]]


class PermutationVector(tuple[int, ...]):
    def __init__(self, dimMappings: Iterable[int] = ()) -> None:
        if sorted(self) != list(range(len(self))):
            raise LibraryError(f"{tuple(self)} must name each dimension once")

    def GetSize(self) -> int:
        return len(self)

    def IsInverse(self, other: Sequence[int]) -> bool:
        return len(self) == len(other) and all(other[to] == at for at, to in enumerate(self))


@attrs.define
class _Window:
    m_PadLeft: int = 0
    m_PadRight: int = 0
    m_PadTop: int = 0
    m_PadBottom: int = 0
    m_StrideX: int = 1
    m_StrideY: int = 1
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class Convolution2dDescriptor(_Window):
    m_DilationX: int = 1
    m_DilationY: int = 1
    m_BiasEnabled: bool = False


@attrs.define
class DepthwiseConvolution2dDescriptor(Convolution2dDescriptor):
    pass


@attrs.define
class Convolution3dDescriptor(Convolution2dDescriptor):
    m_PadFront: int = 0
    m_PadBack: int = 0
    m_StrideZ: int = 1
    m_DilationZ: int = 1
    m_DataLayout: int = enums.DataLayout_NDHWC


@attrs.define
class TransposeConvolution2dDescriptor(_Window):
    m_BiasEnabled: bool = False
    m_OutputShape: Sequence[int] = attrs.Factory(list)
    m_OutputShapeEnabled: bool = False


@attrs.define
class Pooling2dDescriptor(_Window):
    m_PoolType: int = 0
    m_PoolWidth: int = 0
    m_PoolHeight: int = 0
    m_OutputShapeRounding: int = 0
    m_PaddingMethod: int = enums.PaddingMethod_Exclude


@attrs.define
class FullyConnectedDescriptor:
    m_BiasEnabled: bool = False
    m_TransposeWeightMatrix: bool = False
    m_ConstantWeights: bool = True


@attrs.define
class ActivationDescriptor:
    m_Function: int = 0
    m_A: float = 0.0
    m_B: float = 0.0


@attrs.define
class SoftmaxDescriptor:
    m_Beta: float = 1.0
    m_Axis: int = -1


@attrs.define
class ArgMinMaxDescriptor:
    m_Function: int = 0
    m_Axis: int = -1


@attrs.define
class BatchNormalizationDescriptor:
    m_Eps: float = 1e-4
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class L2NormalizationDescriptor:
    m_Eps: float = 1e-12
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class InstanceNormalizationDescriptor:
    m_Gamma: float = 1.0
    m_Beta: float = 0.0
    m_Eps: float = 1e-12
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class NormalizationDescriptor:
    m_NormChannelType: int = 0
    m_NormMethodType: int = 0
    m_NormSize: int = 0
    m_Alpha: float = 0.0
    m_Beta: float = 0.0
    m_K: float = 0.0
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class ResizeDescriptor:
    m_TargetWidth: int = 0
    m_TargetHeight: int = 0
    m_Method: int = enums.ResizeMethod_NearestNeighbor
    m_AlignCorners: bool = False
    m_HalfPixelCenters: bool = False
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class ComparisonDescriptor:
    m_Operation: int = 0


@attrs.define
class ElementwiseUnaryDescriptor:
    m_Operation: int = 0


@attrs.define
class LogicalBinaryDescriptor:
    m_Operation: int = 0


@attrs.define
class FillDescriptor:
    m_Value: float = 0.0


@attrs.define
class GatherDescriptor:
    m_Axis: int = 0


@attrs.define
class ReshapeDescriptor:
    m_TargetShape: Iterable[int] = attrs.Factory(TensorShape)


@attrs.define
class MeanDescriptor:
    m_Axis: Sequence[int] = attrs.Factory(list)
    m_KeepDims: bool = False


@attrs.define
class ReduceDescriptor:
    m_KeepDims: bool = False
    m_vAxis: Sequence[int] = attrs.Factory(list)
    m_ReduceOperation: int = 0


@attrs.define
class PadDescriptor:
    m_PadList: Pairs = attrs.Factory(list)
    m_PadValue: float = 0.0
    m_PaddingMode: int = 0


@attrs.define
class PermuteDescriptor:
    m_DimMappings: Sequence[int] = attrs.Factory(PermutationVector)


@attrs.define
class TransposeDescriptor:
    m_DimMappings: Sequence[int] = attrs.Factory(PermutationVector)


@attrs.define
class ChannelShuffleDescriptor:
    m_NumGroups: int = 0
    m_Axis: int = 0


@attrs.define
class SliceDescriptor:
    m_Begin: Sequence[int] = attrs.Factory(list)
    m_Size: Sequence[int] = attrs.Factory(list)


@attrs.define
class StridedSliceDescriptor:
    m_Begin: Sequence[int] = attrs.Factory(list)
    m_End: Sequence[int] = attrs.Factory(list)
    m_Stride: Sequence[int] = attrs.Factory(list)
    m_BeginMask: int = 0
    m_EndMask: int = 0
    m_ShrinkAxisMask: int = 0
    m_EllipsisMask: int = 0
    m_NewAxisMask: int = 0
    m_DataLayout: int = enums.DataLayout_NCHW

    def GetStartForAxis(self, inputShape: TensorShape, axis: int) -> int:
        return self._slice(axis).indices(inputShape[axis])[0]

    def GetStopForAxis(self, inputShape: TensorShape, axis: int, startForAxis: int) -> int:
        shrinks = self.m_ShrinkAxisMask >> axis & 1
        return startForAxis + 1 if shrinks else self._slice(axis).indices(inputShape[axis])[1]

    def _slice(self, axis: int) -> slice:
        start = None if self.m_BeginMask >> axis & 1 else self.m_Begin[axis]
        stop = None if self.m_EndMask >> axis & 1 else self.m_End[axis]
        return slice(start, stop, self.m_Stride[axis])


@attrs.define
class BatchToSpaceNdDescriptor:
    m_BlockShape: Sequence[int] = attrs.Factory(lambda: [1, 1])
    m_Crops: Pairs = attrs.Factory(lambda: [(0, 0), (0, 0)])
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class SpaceToBatchNdDescriptor:
    m_BlockShape: Sequence[int] = attrs.Factory(lambda: [1, 1])
    m_PadList: Pairs = attrs.Factory(lambda: [(0, 0), (0, 0)])
    m_DataLayout: int = enums.DataLayout_NCHW


@attrs.define
class SpaceToDepthDescriptor:
    m_BlockSize: int = 1
    m_DataLayout: int = enums.DataLayout_NHWC


@attrs.define
class StackDescriptor:
    m_Axis: int = 0
    m_NumInputs: int = 0
    m_InputShape: Iterable[int] = attrs.Factory(TensorShape)


@attrs.define
class StandInDescriptor:
    m_NumInputs: int = 0
    m_NumOutputs: int = 0


@attrs.define
class FakeQuantizationDescriptor:
    m_Min: float = -6.0
    m_Max: float = 6.0


@attrs.define
class DetectionPostProcessDescriptor:
    m_MaxDetections: int = 0
    m_MaxClassesPerDetection: int = 1
    m_DetectionsPerClass: int = 1
    m_NmsScoreThreshold: float = 0.0
    m_NmsIouThreshold: float = 0.0
    m_NumClasses: int = 0
    m_UseRegularNms: bool = False
    m_ScaleX: float = 0.0
    m_ScaleY: float = 0.0
    m_ScaleW: float = 0.0
    m_ScaleH: float = 0.0


@attrs.define
class LstmDescriptor:
    m_ActivationFunc: int = 1
    m_ClippingThresCell: float = 0.0
    m_ClippingThresProj: float = 0.0
    m_CifgEnabled: bool = True
    m_PeepholeEnabled: bool = False
    m_ProjectionEnabled: bool = False
    m_LayerNormEnabled: bool = False


@attrs.define
class QuantizedLstmInputParams:
    m_InputToInputWeights: ConstTensor | None = None
    m_InputToForgetWeights: ConstTensor | None = None
    m_InputToCellWeights: ConstTensor | None = None
    m_InputToOutputWeights: ConstTensor | None = None
    m_RecurrentToInputWeights: ConstTensor | None = None
    m_RecurrentToForgetWeights: ConstTensor | None = None
    m_RecurrentToCellWeights: ConstTensor | None = None
    m_RecurrentToOutputWeights: ConstTensor | None = None
    m_InputGateBias: ConstTensor | None = None
    m_ForgetGateBias: ConstTensor | None = None
    m_CellBias: ConstTensor | None = None
    m_OutputGateBias: ConstTensor | None = None


@attrs.define
class LstmInputParams(QuantizedLstmInputParams):
    m_InputLayerNormWeights: ConstTensor | None = None
    m_ForgetLayerNormWeights: ConstTensor | None = None
    m_CellLayerNormWeights: ConstTensor | None = None
    m_OutputLayerNormWeights: ConstTensor | None = None
    m_CellToInputWeights: ConstTensor | None = None
    m_CellToForgetWeights: ConstTensor | None = None
    m_CellToOutputWeights: ConstTensor | None = None
    m_ProjectionWeights: ConstTensor | None = None
    m_ProjectionBias: ConstTensor | None = None


DepthToSpaceDescriptor = SpaceToDepthDescriptor
LogSoftmaxDescriptor = SoftmaxDescriptor
