"""The `ExecuteNetwork` command."""
