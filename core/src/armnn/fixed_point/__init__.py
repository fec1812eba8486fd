"""Integer arithmetic that gives every backend the same bits."""
