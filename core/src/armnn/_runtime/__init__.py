"""Giving schedules memory, and running them."""
