"""Letting tensors share memory: sub-tensors, reshaped views and operators that work in place."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby

from armnn import ops
from armnn._plan.backends import Backends, blaming
from armnn._plan.storage import Alias, Storage
from armnn._plan.transfers import Transfer
from armnn.backend import HOST, View
from armnn.graph import Graph, Node, Shape, Tensor
from armnn.sizes import is_known_to_be, open_sizes_in


class Aliasing:
    """`nodes` are those that still have to run.

    `caches` has the outputs that may overwrite an input, which are the only ports to be aliases.
    """

    def __init__(
        self,
        graph: Graph,
        homes: Mapping[Tensor, str],
        backends: Backends,
        caches: Mapping[Tensor, Tensor],
    ) -> None:
        self.aliases: dict[Tensor, Alias] = {}
        self._homes, self._backends, self._caches = homes, backends, caches
        self._ports = {*graph.inputs, *graph.outputs}
        self._parents: set[Tensor] = set()
        self._users: defaultdict[Tensor, list[Node]] = defaultdict(list)
        self._last_use: dict[Tensor, int] = {}  # For a root, that of any of its aliases.
        for step, node in enumerate(graph.nodes):
            for tensor in (*node.inputs, *node.outputs):
                self._users[tensor].append(node)
                self._last_use[tensor] = step
        # Destinations are settled last to first, so that nested concatenations share one root.
        skipped = {node for node in reversed(graph.nodes) if self._produce_in_destination(node)}
        for step, node in enumerate(graph.nodes):
            if node in skipped or self._read_in_source(node):
                skipped.add(node)
            else:
                self._work_in_place(node, step)
        self.nodes = tuple(node for node in graph.nodes if node not in skipped)

    def root(self, tensor: Tensor) -> Tensor:
        return self.aliases[tensor].root if tensor in self.aliases else tensor

    def storage(self) -> Storage:
        residents = {cache: new for new, cache in self._caches.items() if new in self.aliases}
        return Storage(self.aliases, self._lifetimes(), residents, len(self.nodes))

    def _lifetimes(self) -> dict[Tensor, tuple[int, int]]:
        lifetimes: dict[Tensor, tuple[int, int]] = {}
        for _, group in groupby(enumerate(self.nodes), lambda entry: entry[1].backend):
            partition = list(group)
            for step, node in partition:
                # A copy is sure to be over only when its device is waited for.
                end = partition[-1][0] if isinstance(node.op, Transfer) else step
                for root in map(self.root, (*node.inputs, *node.outputs)):
                    if not root.is_constant and root not in self._ports:
                        first, last = lifetimes.get(root, (step, end))
                        lifetimes[root] = first, max(last, end)
        return lifetimes

    def _produce_in_destination(self, node: Node) -> bool:
        if isinstance(node.op, ops.Reshape):
            settled = not self._is_free(node.output)
            return settled and self._share({node.inputs[0]: None}, node.output)
        if not isinstance(node.op, ops.Concat) or len(set(node.inputs)) < len(node.inputs):
            return False
        parts: dict[Tensor, Shape | None] = {}
        coords = [0] * node.output.rank
        for part in node.inputs:
            parts[part] = tuple(coords)
            coords[node.op.axis] += part.shape[node.op.axis]
        return self._share(parts, node.output)

    def _read_in_source(self, node: Node) -> bool:
        if isinstance(node.op, ops.Reshape):
            return self._share({node.output: None}, node.inputs[0])
        if isinstance(node.op, ops.Slice) and set(node.op.steps) <= {1}:
            coords = tuple(span.start for span in node.op.spans(node.inputs[0]))
            return self._share({node.output: coords}, node.inputs[0])
        return False

    def _work_in_place(self, node: Node, step: int) -> None:
        output = node.outputs[0]
        cache = self._caches.get(output)
        if isinstance(node.op, Transfer) or not (cache or self._is_free(output)):
            return
        with blaming(node.backend, node):
            candidates = self._backends.ready[node.backend].in_place_inputs(node)
        for tensor in candidates:
            root = self.root(tensor)
            if (
                not root.is_constant
                and (root is cache if cache else root not in self._ports)
                and is_known_to_be(root.nbytes, output.nbytes)
                and is_known_to_be(tensor.nbytes, output.nbytes)
                and self._last_use[root] == step
                and all(other is tensor or self.root(other) is not root for other in node.inputs)
            ):
                self._add(output, Alias(tensor, None, root, View.whole(output.shape)))
                return

    def _share(self, parts: Mapping[Tensor, Shape | None], parent: Tensor) -> bool:
        """Put all these tensors inside `parent`, or none of them."""
        whole = self.aliases[parent].view if parent in self.aliases else View.whole(parent.shape)
        aliases = {}
        for part, coords in parts.items():
            if coords is None:
                view = View.whole(part.shape, whole.offset)
            else:
                view = whole.part(part.shape, coords, part.dtype.itemsize)
            if (
                parent.is_constant
                or not self._is_free(part)
                or part.quantization != parent.quantization
                or (coords is None and not whole.is_dense)
                or not all(self._accepts(user, part, view, parent) for user in self._users[part])
            ):
                return False
            aliases[part] = Alias(parent, coords, self.root(parent), view)
        for part, alias in aliases.items():
            self._add(part, alias)
        return True

    def _is_free(self, tensor: Tensor) -> bool:
        """Whether nothing has yet been decided about where the tensor lies."""
        taken = tensor in self.aliases or tensor in self._parents or tensor in self._ports
        return not taken and not tensor.is_constant

    def _accepts(self, node: Node, tensor: Tensor, view: View, parent: Tensor) -> bool:
        if isinstance(node.op, Transfer):
            is_whole = view.is_dense and is_known_to_be(view.offset, 0)
            return self._homes[tensor] == HOST or is_whole
        is_open = self.root(parent).is_open or list(open_sizes_in(view))
        if is_open and not self._backends.takes_open_sizes(node.backend):
            return False
        with blaming(node.backend, node):
            return self._backends.ready[node.backend].accepts_view(node, tensor, view)

    def _add(self, tensor: Tensor, alias: Alias) -> None:
        self.aliases[tensor] = alias
        self._parents.add(alias.parent)
        self._last_use[alias.root] = max(self._last_use[alias.root], self._last_use[tensor])
