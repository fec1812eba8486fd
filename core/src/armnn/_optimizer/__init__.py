"""From a network to static schedules: trace, simplify, place, partition and share storage."""
