"""The backend: it runs the NumPy kernels on the runtime's own tensors."""

from collections.abc import Sequence

from armnn.backend import Function, HostBackend, PlanContext, Status, View
from armnn.graph import Node, Tensor
from armnn_cpuref.blas import limit_threads
from armnn_cpuref.registry import kernel_for, why_not


class CpuRef(HostBackend):
    name = "CpuRef"
    priority = 0

    def validate_node(self, node: Node) -> Status:
        return Status(why_not(node))

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        return True

    def in_place_inputs(self, node: Node) -> Sequence[Tensor]:
        """A kernel finishes its one result before it is stored, so any input will do."""
        return node.inputs if len(node.outputs) == 1 else ()

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        compute, threads = kernel_for(node), self.config.threads
        assert compute, "validate_node has accepted it"
        inputs = [context.host(tensor) for tensor in node.inputs]
        outputs = [context.host(tensor) for tensor in node.outputs]

        def run() -> None:
            with limit_threads(threads):
                results = compute(*[handle.array for handle in inputs])
            for handle, result in zip(outputs, results, strict=True):
                handle.write(result)

        return run
