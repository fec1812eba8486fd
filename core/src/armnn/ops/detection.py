"""Turning a detector's raw outputs into boxes."""

__all__: list[str] = []
