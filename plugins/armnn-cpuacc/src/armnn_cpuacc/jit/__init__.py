"""From Python to machine code: the vector language, the compiler and its cache."""
