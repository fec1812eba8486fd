"""Tree ensembles, in both of ONNX's encodings, as the core's `Forest`."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Tensor, refuse_if
from armnn.ops import ReduceKind
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.ml import scores
from armnn_onnx._operators.registry import translates

Numbers: TypeAlias = Sequence[float] | Array

# These two are in the order of their numbers in `TreeEnsemble`.
_MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")]
_AGGREGATES = {
    "AVERAGE": ReduceKind.MEAN,
    "SUM": ReduceKind.SUM,
    "MIN": ReduceKind.MIN,
    "MAX": ReduceKind.MAX,
}
_LEQ, _LT, _GTE, _GT, _EQ, _NEQ, _MEMBER, _LEAF = range(8)


@attrs.frozen
class _Trees:
    """A link is the index of a branch, or `~leaf`."""

    roots: Array
    # For each branch:
    features: Array
    modes: Array
    splits: Array
    links: Array  # Where to go if its test is true, and if it is false.
    tracks_true: Array  # Whether NaN passes its test.
    # For each vote:
    leaves: Array
    targets: Array
    weights: Array


@translates("ai.onnx.ml::TreeEnsembleRegressor")
def regressor(
    net: Context,
    x: Tensor,
    *,
    n_targets: int,
    target_treeids: Sequence[int],
    target_nodeids: Sequence[int],
    target_ids: Sequence[int],
    target_weights: Numbers = (),
    target_weights_as_tensor: Numbers = (),
    base_values: Numbers = (),
    base_values_as_tensor: Numbers = (),
    aggregate_function: str = "SUM",
    post_transform: str = "NONE",
    **nodes: Any,
) -> Tensor:
    weights = _either(target_weights, target_weights_as_tensor)
    trees = _listed_trees(target_treeids, target_nodeids, target_ids, weights, **nodes)
    kind = choose("aggregate_function", aggregate_function, _AGGREGATES)
    y = _predict(net, x, trees, kind, n_targets)
    y = _add_base(net, y, _either(base_values, base_values_as_tensor))
    return net.cast(scores.transformed(net, y, post_transform), np.float32)


@translates("ai.onnx.ml::TreeEnsembleClassifier")
def classifier(
    net: Context,
    x: Tensor,
    *,
    class_treeids: Sequence[int],
    class_nodeids: Sequence[int],
    class_ids: Sequence[int],
    class_weights: Numbers = (),
    class_weights_as_tensor: Numbers = (),
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    base_values: Numbers = (),
    base_values_as_tensor: Numbers = (),
    post_transform: str = "NONE",
    **nodes: Any,
) -> tuple[Tensor, Tensor]:
    labels = scores.class_labels(classlabels_int64s, classlabels_strings)
    weights = _either(class_weights, class_weights_as_tensor)
    base = _either(base_values, base_values_as_tensor)
    trees = _listed_trees(class_treeids, class_nodeids, class_ids, weights, **nodes)
    if len(labels) != 2 or len(set(class_ids)) > 1:
        y = _add_base(net, _predict(net, x, trees, ReduceKind.SUM, len(labels)), base)
        label = scores.best_label(net, y, labels)
    else:  # One score stands for both classes: a probability if no weight is negative.
        trees = attrs.evolve(trees, targets=np.zeros_like(trees.targets))
        y = _add_base(net, _predict(net, x, trees, ReduceKind.SUM, 1), base[-1:])
        is_probability = post_transform == "NONE" and weights.min() >= 0
        label = scores.binary_label(net, y, 0.5 if is_probability else 0, labels)
        if is_probability:
            y = net.concat([net.subtract(1, y), y], 1)
        else:
            y = scores.with_opposite(net, y)
    return label, net.cast(scores.transformed(net, y, post_transform), np.float32)


@translates("ai.onnx.ml::TreeEnsemble")
def ensemble(
    net: Context,
    x: Tensor,
    *,
    n_targets: int,
    tree_roots: Sequence[int],
    nodes_featureids: Sequence[int],
    nodes_modes: Array,
    nodes_splits: Array,
    nodes_truenodeids: Sequence[int],
    nodes_trueleafs: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_falseleafs: Sequence[int],
    leaf_targetids: Sequence[int],
    leaf_weights: Array,
    nodes_missing_value_tracks_true: Sequence[int] = (),
    membership_values: Numbers = (),
    nodes_hitrates: Numbers = (),
    aggregate_function: int = 1,
    post_transform: int = 0,
) -> Tensor:
    links = np.column_stack([nodes_truenodeids, nodes_falsenodeids])
    trees = _Trees(
        roots=np.array(tree_roots),
        features=np.array(nodes_featureids),
        modes=nodes_modes,
        splits=nodes_splits,
        links=np.where(np.column_stack([nodes_trueleafs, nodes_falseleafs]), ~links, links),
        tracks_true=_flags(nodes_missing_value_tracks_true, len(links)),
        leaves=np.arange(len(leaf_targetids)),
        targets=np.array(leaf_targetids),
        weights=leaf_weights,
    )
    trees = _without_sets(trees, np.asarray(membership_values))
    kind = list(_AGGREGATES.values())[aggregate_function]
    y = _predict(net, x, trees, kind, n_targets)
    return net.cast(scores.transformed(net, y, scores.TRANSFORM_NAMES[post_transform]), x.dtype)


def _listed_trees(
    vote_trees: Sequence[int],
    vote_nodes: Sequence[int],
    targets: Sequence[int],
    weights: Array,
    *,
    nodes_treeids: Sequence[int],
    nodes_nodeids: Sequence[int],
    nodes_featureids: Sequence[int],
    nodes_modes: Sequence[str],
    nodes_truenodeids: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_values: Numbers = (),
    nodes_values_as_tensor: Numbers = (),
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: Numbers = (),
    nodes_hitrates_as_tensor: Numbers = (),
) -> _Trees:
    """The older encoding lists branches and leaves together. A tree's first node is its root."""
    numbers = {name: number for number, name in enumerate(_MODES[:_MEMBER])} | {"LEAF": _LEAF}
    numbers = {name: choose("a node's mode", name, numbers) for name in set(nodes_modes)}
    modes = np.array([numbers[name] for name in nodes_modes])
    tree_ids, is_branch = np.array(nodes_treeids), modes != _LEAF
    branch_numbers = is_branch.cumsum() - 1
    leaf_numbers = (~is_branch).cumsum() - 1
    link_to_node = np.where(is_branch, branch_numbers, ~leaf_numbers)
    keys = tree_ids << 32 | nodes_nodeids  # A node's id is unique only within its tree.
    order = keys.argsort()

    def link_to(trees: Array, nodes: Array) -> Array:
        wanted = trees << 32 | nodes
        places = order[np.searchsorted(keys, wanted, sorter=order) % len(keys)]
        refuse_if((keys[places] != wanted).any(), "it refers to a node that it does not have")
        return np.asarray(link_to_node[places])

    children = np.column_stack([nodes_truenodeids, nodes_falsenodeids])
    voters = link_to(np.array(vote_trees), np.array(vote_nodes))
    _, first_nodes = np.unique(tree_ids, return_index=True)
    return _Trees(
        roots=link_to_node[np.sort(first_nodes)],
        features=np.array(nodes_featureids)[is_branch],
        modes=modes[is_branch],
        splits=_either(nodes_values, nodes_values_as_tensor)[is_branch],
        links=link_to(tree_ids[is_branch, None], children[is_branch]),
        tracks_true=_flags(nodes_missing_value_tracks_true, len(modes))[is_branch],
        leaves=~voters[voters < 0],  # Old converters gave weights to branches too.
        targets=np.array(targets)[voters < 0],
        weights=weights[voters < 0],
    )


def _without_sets(trees: _Trees, members: Array) -> _Trees:
    """Each test of membership as a chain of tests of equality. NaN ends each set of `members`."""
    if not (tests := np.flatnonzero(trees.modes == _MEMBER)).size:
        return trees
    sets = np.split(members, np.flatnonzero(np.isnan(members)) + 1)
    refuse_if(len(sets) < len(tests), "membership_values has too few sets")
    sources = list(range(len(trees.modes)))  # For each branch, the one that it is a copy of.
    splits, links = list(trees.splits), trees.links.tolist()
    for test, values in zip(tests, sets, strict=False):
        splits[test] = np.nan  # Equal to nothing: it only leads into the chain.
        for value in values[~np.isnan(values)]:
            sources.append(int(test))
            splits.append(value)
            links.append(list(links[test]))
            links[test][1] = len(links) - 1
    return attrs.evolve(
        trees,
        features=trees.features[sources],
        modes=np.where(trees.modes == _MEMBER, _EQ, trees.modes)[sources],
        splits=np.array(splits),
        links=np.array(links),
        tracks_true=trees.tracks_true[sources],
    )


def _predict(net: Context, x: Tensor, trees: _Trees, kind: ReduceKind, targets: int) -> Tensor:
    rows = scores.rows_of(net, x, np.float64 if x.dtype == np.float64 else np.float32)
    op = ops.Forest(ReduceKind.SUM if kind is ReduceKind.MEAN else kind, targets)
    roots, branches, bounds = _branch_tables(trees, rows.dtype)
    weights, columns = _leaf_tables(net, trees, op, rows.dtype)
    y = net.apply(op, rows, *map(net.constant, (roots, branches, bounds, weights, columns)))
    if kind is ReduceKind.MEAN:
        return net.divide(y, len(roots))
    if op.identity:  # A minimum or maximum of no votes is 0.
        return net.where(net.equal(y, op.identity), 0, y)
    return y


def _branch_tables(trees: _Trees, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
    """Every kind of test as one of lying within bounds, and every link leading forwards."""
    modes, splits = trees.modes, trees.splits.astype(dtype)
    refuse_if((modes > _NEQ).any(), "a node has an unknown mode")
    # GT, GTE and NEQ are the opposites of LEQ, LT and EQ.
    is_opposite = np.isin(modes, (_GT, _GTE, _NEQ))
    below = np.where(splits == -np.inf, np.nan, np.nextafter(splits, -np.inf))
    low = np.where(np.isin(modes, (_EQ, _NEQ)), splits, -np.inf)
    high = np.where(np.isin(modes, (_LT, _GTE)), below, splits)
    missing = np.where(trees.tracks_true | (modes == _NEQ), trees.links[:, 0], trees.links[:, 1])
    links = np.where(is_opposite[:, None], trees.links[:, ::-1], trees.links)

    order = _parents_first(links)
    places = np.append(order.argsort(), 0)  # Leaves index the last entry, which is then unused.

    def renumbered(links: Array) -> Array:
        return np.where(links < 0, links, places[np.maximum(links, -1)])

    branches = np.column_stack([trees.features, renumbered(links), renumbered(missing)])
    bounds = np.column_stack([low, high])
    roots = renumbered(trees.roots)
    return roots.astype(np.int32), branches[order].astype(np.int32), bounds[order].astype(dtype)


def _parents_first(links: Array) -> Array:
    """An order of the branches in which each comes before those that it leads to."""
    order = np.arange(len(links))
    if ((links < 0) | (links > order[:, None])).all():
        return order
    refuse_if(links.max() >= len(links), "it refers to a node that it does not have")
    parents = np.bincount(links[links >= 0], minlength=len(links))
    levels = [np.flatnonzero(parents == 0)]
    while levels[-1].size:
        children = links[levels[-1]]
        children, counts = np.unique(children[children >= 0], return_counts=True)
        parents[children] -= counts
        levels.append(children[parents[children] == 0])
    refuse_if(parents.any(), "a tree has a cycle")
    return np.concatenate(levels)


def _leaf_tables(
    net: Context, trees: _Trees, op: ops.Forest, dtype: np.dtype[Any]
) -> tuple[Array, Array]:
    """Rows as wide as a leaf's votes: one for boosted trees, all classes for a random forest."""
    is_valid = (trees.targets >= 0) & (trees.targets < op.targets)
    refuse_if(not is_valid.all(), f"a leaf votes for none of the {op.targets} targets")
    last_linked_leaf = ~min(trees.roots.min(), trees.links.min(initial=0))
    count = max(last_linked_leaf, trees.leaves.max(initial=0)) + 1
    net.limits.check("tensor_bytes", 8 * count, "the leaves of the trees")
    first = np.full(count, op.targets - 1)
    np.minimum.at(first, trees.leaves, trees.targets)
    width = (trees.targets - first[trees.leaves]).max(initial=0) + 1
    net.limits.check("tensor_bytes", count * width * dtype.itemsize, "the leaves of the trees")
    columns = np.minimum(first, op.targets - width)
    weights = np.full((count, width), op.identity, dtype)
    merge = {ReduceKind.MIN: np.minimum, ReduceKind.MAX: np.maximum}.get(op.kind, np.add)
    places = trees.leaves, trees.targets - columns[trees.leaves]
    merge.at(weights, places, trees.weights.astype(dtype))
    return weights, columns.astype(np.int32)


def _add_base(net: Context, y: Tensor, base: Array) -> Tensor:
    return net.add(y, base.astype(y.dtype)) if base.size else y


def _either(floats: Numbers, tensor: Numbers) -> Array:
    """An attribute that has a second form for doubles."""
    return np.asarray(tensor if len(tensor) else floats)


def _flags(values: Sequence[int], count: int) -> Array:
    return np.array(values, bool) if values else np.zeros(count, bool)
