"""Files for other programs to show: dot, a Perfetto trace, an HTML page and pictures."""
