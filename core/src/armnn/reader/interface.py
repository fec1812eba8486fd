"""What a plugin implements to read a model format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from armnn.graph import Limits
from armnn.reader.model_file import ModelFile

if TYPE_CHECKING:
    from armnn.network import Custom, CustomOperator, Network


@attrs.frozen
class ReadOptions:
    """What the caller of `read_model` asked for, and the operators that plugins bring."""

    signature: str | None = None
    limits: Limits = attrs.field(factory=Limits)
    custom_operators: Mapping[str, CustomOperator] = attrs.field(factory=dict)

    def custom(self, name: str, attributes: Mapping[str, Any]) -> Custom:
        """The operator for a node that the reader does not know: a plugin's, or a refusal."""
        from armnn.network import Custom

        return Custom(name, attributes, self.custom_operators.get(name))


class IModelReader(ABC):
    """Turns the files of one format into networks."""

    format_name: ClassVar[str]
    # Whether any process reads the same network from the same file, its `open_external` ones and
    # the options. Only then are the model's plans stored.
    is_repeatable: ClassVar[bool] = False

    @abstractmethod
    def recognizes(self, file: ModelFile) -> bool:
        """Whether the content is of this format. It is asked of every file, so keep it light."""

    @abstractmethod
    def read(self, file: ModelFile, options: ReadOptions) -> Network:
        """Parse the file. Any error but an `ArmnnError` is reported as damage to the file."""
