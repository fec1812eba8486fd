"""Fitting blocks with known lifetimes into little memory."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_GOOD_ENOUGH = 1.02  # Times the lower bound.
_SEARCH_BUDGET = 400_000  # Blocks and neighbours visited, over all the orders tried.
_MOST_NEIGHBOURS = 200  # For each block on average. Past it, first fit would be quadratic.


class Block(NamedTuple):
    """`size` bytes that are in use from time `start` until just before `stop`."""

    start: int
    stop: int
    size: int


def lower_bound(blocks: Sequence[Block]) -> int:
    """The largest total in use at one time, which no packing can beat."""
    changes = (blocks[index].size * (1 if opens else -1) for _, opens, index in _events(blocks))
    return max(itertools.accumulate(changes), default=0)


def pack_offsets(blocks: Sequence[Block], *, is_hurried: bool = False) -> list[int]:
    """An offset for each block, such that blocks in use together do not overlap."""
    neighbours = _neighbours(blocks)
    if neighbours is None:
        slots = _reuse_equal_slots(blocks)
        starts = [0, *itertools.accumulate(slot_sizes(blocks, slots))]
        return [starts[slot] for slot in slots]
    bound = lower_bound(blocks)
    tries = max(3, _SEARCH_BUDGET // (1 + len(blocks) + sum(map(len, neighbours))))
    best: list[int] = []
    for order in itertools.islice(_orders(blocks), 2 if is_hurried else min(tries, 200)):
        offsets = _first_fit(blocks, neighbours, order)
        if not best or extent(blocks, offsets) < extent(blocks, best):
            best = offsets
        if extent(blocks, best) <= bound * _GOOD_ENOUGH:
            break
    return best


def pack_slots(blocks: Sequence[Block]) -> list[int]:
    """A slot for each block, such that blocks in use together do not share one."""
    neighbours = _neighbours(blocks)
    if neighbours is None:
        return _reuse_equal_slots(blocks)
    slots = [-1] * len(blocks)
    for index in next(_orders(blocks)):
        taken = {slots[other] for other in neighbours[index]}
        slots[index] = next(slot for slot in itertools.count() if slot not in taken)
    return slots


def extent(blocks: Sequence[Block], offsets: Sequence[int]) -> int:
    ends = (offset + block.size for block, offset in zip(blocks, offsets, strict=True))
    return max(ends, default=0)


def slot_sizes(blocks: Sequence[Block], slots: Sequence[int]) -> list[int]:
    sizes = [0] * (max(slots, default=-1) + 1)
    for block, slot in zip(blocks, slots, strict=True):
        sizes[slot] = max(sizes[slot], block.size)
    return sizes


def _events(blocks: Sequence[Block]) -> list[tuple[int, bool, int]]:
    """(time, whether it opens, block) in order, with closings first at equal times."""
    opening = ((block.start, True, index) for index, block in enumerate(blocks))
    closing = ((block.stop, False, index) for index, block in enumerate(blocks))
    return sorted((*opening, *closing))


def _neighbours(blocks: Sequence[Block]) -> list[list[int]] | None:
    """For each block, those in use together with it; or None if there are too many."""
    neighbours: list[list[int]] = [[] for _ in blocks]
    alive: set[int] = set()
    allowance = _MOST_NEIGHBOURS * len(blocks) // 2
    for _, opens, index in _events(blocks):
        if not opens:
            alive.remove(index)
            continue
        allowance -= len(alive)
        if allowance < 0:
            return None
        neighbours[index] += alive
        for other in alive:
            neighbours[other].append(index)
        alive.add(index)
    return neighbours


def _orders(blocks: Sequence[Block]) -> Iterator[list[int]]:
    """Orders to place blocks in: largest first, which is usually best, and then variations."""
    indices = range(len(blocks))
    yield sorted(indices, key=lambda index: -blocks[index].size)
    yield sorted(indices, key=lambda index: blocks[index].start)
    areas = [block.size * (block.stop - block.start) for block in blocks]
    yield sorted(indices, key=lambda index: -areas[index])
    noise = random.Random(0)
    while True:
        yield sorted(indices, key=lambda index: -blocks[index].size * 8 ** noise.random())


def _first_fit(
    blocks: Sequence[Block], neighbours: Sequence[Sequence[int]], order: Iterable[int]
) -> list[int]:
    spans: dict[int, tuple[int, int]] = {}
    for index in order:
        offset, size = 0, blocks[index].size
        for start, stop in sorted(spans[other] for other in neighbours[index] if other in spans):
            if start - offset >= size:
                break
            offset = max(offset, stop)
        spans[index] = offset, offset + size
    return [spans[index][0] for index in range(len(blocks))]


def _reuse_equal_slots(blocks: Sequence[Block]) -> list[int]:
    """In linear time: a block takes a free slot made for a size within a factor of two."""
    slots, fresh = [0] * len(blocks), itertools.count()
    free: defaultdict[int, list[int]] = defaultdict(list)
    for _, opens, index in _events(blocks):
        similar = free[blocks[index].size.bit_length()]
        if opens:
            slots[index] = similar.pop() if similar else next(fresh)
        else:
            similar.append(slots[index])
    return slots
