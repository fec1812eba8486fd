"""Operators that keep as many elements as their data decides.

Each returns room for the most that it could keep, and the count that it did.
"""

__all__: list[str] = []
