"""Running a library that `compile_model` wrote. It needs no planner and no plugin."""
