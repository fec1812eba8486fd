"""Graph, optimiser, memory system and runtime of the armnn inference engine."""
