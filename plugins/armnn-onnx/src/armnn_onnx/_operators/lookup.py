"""Finding values among constant keys, and counting n-grams that way."""

import itertools
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Array, Tensor, refuse_if
from armnn_onnx._operators.context import Context, require_choice
from armnn_onnx._operators.registry import translates


def find(net: Context, x: Tensor, keys: Array) -> Tensor:
    """The index of each element among the sorted `keys`, or `len(keys)` if it is none of them."""
    if not len(keys):
        return net.zeros(x.shape, np.int64)
    levels = (len(keys) - 1).bit_length()
    table = net.constant(np.pad(keys, (0, 2**levels - len(keys)), mode="edge"), x.dtype)
    place = net.zeros(x.shape, np.int64)
    for level in reversed(range(levels)):  # A binary search.
        is_beyond = net.less(net.gather(table, net.add(place, 2**level - 1), 0), x)
        place = net.where(is_beyond, net.add(place, 2**level), place)
    return net.where(net.equal(net.gather(table, place, 0), x), place, len(keys))


@translates("TfIdfVectorizer")
def tf_idf(
    net: Context,
    x: Tensor,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] = (),
    pool_strings: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> Tensor:
    if pool_strings:
        raise UnsupportedError("its n-grams are strings; tokenise to integers in Python")
    require_choice("mode", mode, "TF", "IDF", "TFIDF")
    refuse_if(x.rank not in (1, 2), f"{x} must be one row of tokens, or several")
    rows = net.cast(net.unsqueeze(x, 0) if x.rank == 1 else x, np.int64)
    vocabulary, pool = np.unique(np.array(pool_int64s, np.int64), return_inverse=True)
    tokens = find(net, rows, vocabulary)
    width = max(ngram_indexes) + 1
    # The output column of the n-gram at each position. The spare column `width` stands for none.
    found = [net.zeros((rows.shape[0], 0), np.int64)]
    remaining_columns = iter(ngram_indexes)
    for length, grams in enumerate(np.split(pool, ngram_counts[1:]), 1):
        grams = grams.reshape(-1, length)
        columns = list(itertools.islice(remaining_columns, len(grams)))
        if not len(grams) or not min_gram_length <= length <= max_gram_length:
            continue
        longest_stride = max_skip_count + 1 if length > 1 else 1
        for stride in range(1, longest_stride + 1):
            if (length - 1) * stride >= rows.shape[1]:
                break
            matches = _matches(net, tokens, len(vocabulary), grams, stride)
            found.append(net.gather(net.constant([*columns, width], np.int64), matches, 0))
    counts = _histogram(net, net.concat(found, 1), width + 1)
    counts = net.take(counts, 1, 0, width)
    if mode == "IDF":
        counts = net.minimum(counts, 1)
    if weights and mode != "TF":
        factors = np.zeros(width, np.float32)
        factors[ngram_indexes] = weights
        counts = net.multiply(counts, factors)
    return net.squeeze(counts, 0) if x.rank == 1 else counts


def _matches(net: Context, tokens: Tensor, words: int, grams: Array, stride: int) -> Tensor:
    """Which of `grams` starts at each position, or `len(grams)`. The token `words` is in none."""
    starts = tokens.shape[1] - (grams.shape[1] - 1) * stride
    # The n-grams' prefixes are numbered, ever longer ones in each round. `known` has the number
    # of each n-gram's prefix, and `seen` that of the tokens from each position on.
    known = np.zeros(len(grams), np.int64)
    seen = net.zeros((tokens.shape[0], starts), np.int64)
    for index, column in enumerate(grams.T):
        extended = known * (words + 1) + column
        prefixes, firsts, known = np.unique(extended, return_index=True, return_inverse=True)
        following = net.take(tokens, 1, index * stride, index * stride + starts)
        seen = find(net, net.add(net.multiply(seen, words + 1), following), prefixes)
    return net.gather(net.constant([*firsts, len(grams)], np.int64), seen, 0)


def _histogram(net: Context, values: Tensor, bins: int) -> Tensor:
    """[N, K] -> how often each row has each of `bins` values."""
    places = net.add(values, net.multiply(net.positions(values.shape, 0), bins))
    empty = net.zeros((values.shape[0] * bins,), np.float32)
    ones = net.full(values.shape, 1, np.float32)
    counts = net.apply(ops.ScatterNd(ops.ScatterKind.ADD), empty, net.unsqueeze(places, -1), ones)
    return net.reshape(counts, (values.shape[0], bins))
