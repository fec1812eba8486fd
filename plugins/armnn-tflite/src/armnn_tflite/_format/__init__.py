"""The file format: flatbuffer tables, their schema, and how tensors are stored."""
