"""`INetwork` and its layers, which become an `armnn.Network` when they are optimised."""
