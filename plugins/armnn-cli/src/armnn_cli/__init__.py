"""The armnn command."""
