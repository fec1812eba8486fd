"""The hooks that a plugin implements, and finding the installed plugins."""

from armnn.plugin.hooks import CONTRACT_VERSION, hookimpl
from armnn.plugin.registry import Plugin, Registry

__all__ = ["CONTRACT_VERSION", "Plugin", "Registry", "hookimpl"]
