import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armnn.memory import packing
from armnn.memory.packing import Block

BLOCKS = st.lists(
    st.builds(
        lambda start, length, size: Block(start, start + length, size),
        st.integers(0, 20),
        st.integers(1, 8),
        st.integers(1, 1000),
    ),
    max_size=20,
)
CROWD = [Block(start, start + 500, 64 + start % 7) for start in range(600)]


def together(blocks):
    for (i, a), (j, b) in itertools.combinations(enumerate(blocks), 2):
        if a.start < b.stop and b.start < a.stop:
            yield i, j


def assert_apart(blocks):
    offsets, slots = packing.pack_offsets(blocks), packing.pack_slots(blocks)
    for i, j in together(blocks):
        assert (
            offsets[i] + blocks[i].size <= offsets[j] or offsets[j] + blocks[j].size <= offsets[i]
        )
        assert slots[i] != slots[j]
    assert packing.extent(blocks, offsets) >= packing.lower_bound(blocks)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(BLOCKS)
def test_blocks_in_use_together_never_overlap(blocks):
    assert_apart(blocks)


def test_nor_do_they_in_a_crowd_that_takes_the_linear_way():
    assert_apart(CROWD)
    assert max(packing.pack_slots(CROWD)) == 499


@pytest.mark.parametrize("sizes", [[6, 1, 5, 4, 1, 6], [1, 2, 3, 4, 5, 6], [5, 3, 4, 3, 5, 2, 6]])
def test_a_chain_packs_to_its_lower_bound(sizes):
    blocks = [Block(step, step + 2, size) for step, size in enumerate(sizes)]
    bound = max(map(sum, itertools.pairwise(sizes)))
    assert packing.lower_bound(blocks) == bound
    assert packing.extent(blocks, packing.pack_offsets(blocks)) == bound
