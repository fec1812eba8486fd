"""Files for other programs to show: dot, a Perfetto trace and an HTML page."""
