"""The backend: it runs the NumPy kernels on the runtime's own tensors."""

import functools
from collections.abc import Callable, Sequence

from armnn.backend import Function, HostBackend, PlanContext, Status, View
from armnn.graph import Array, Node, Tensor
from armnn.sizes import Binding
from armnn_cpuref.blas import limit_threads
from armnn_cpuref.registry import kernel_for, why_not


class CpuRef(HostBackend):
    name = "CpuRef"
    priority = 0
    takes_open_sizes = True
    takes_stored_nodes = True

    def validate_node(self, node: Node) -> Status:
        return Status(why_not(node))

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        return True

    def in_place_inputs(self, node: Node) -> Sequence[Tensor]:
        """A kernel finishes its one result before it is stored, so any input will do."""
        return node.inputs if len(node.outputs) == 1 else ()

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        threads = self.config.threads
        inputs = [context.host(tensor) for tensor in node.inputs]
        outputs = [context.host(tensor) for tensor in node.outputs]

        @functools.lru_cache(1)
        def kernel_at(sizes: Binding) -> Callable[..., Sequence[Array]]:
            """Kernels see plain integers."""
            compute = kernel_for(sizes.evaluate(node))
            assert compute, "validate_node has accepted it"
            return compute

        def run() -> None:
            compute = kernel_at(context.sizes)
            with limit_threads(threads):
                results = compute(*[handle.array for handle in inputs])
            for handle, result in zip(outputs, results, strict=True):
                handle.write(result)

        return run
