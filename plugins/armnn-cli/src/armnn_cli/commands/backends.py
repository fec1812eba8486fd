"""armnn backends"""

import armnn
from armnn_cli.terminal import JsonFlag, show, show_json, show_table


def backends(as_json: JsonFlag = False) -> None:
    """List the backends and plugins, and why any cannot be used."""
    runtime = armnn.Runtime()
    infos, plugins = runtime.describe_backends(), runtime.plugins
    supplies = [
        {
            "backends": list(plugin.backends),
            "readers": list(plugin.readers),
            "operators": list(plugin.operators),
            "allocators": list(plugin.allocators),
            "memory_managers": list(plugin.memory_managers),
        }
        for plugin in plugins
    ]
    if as_json:
        show_json(
            {
                "backends": [
                    {
                        "name": info.name,
                        "default": info.is_default,
                        "problem": info.problem,
                        "device": info.device,
                    }
                    for info in infos
                ],
                "plugins": [
                    {"name": each.name, "distribution": each.distribution, "problem": each.problem}
                    | things
                    for each, things in zip(plugins, supplies, strict=True)
                ],
            }
        )
        return
    show_table(["backend", "status"], ((info.name, _status(info)) for info in infos), cut=False)
    show()
    rows = (
        (
            each.name,
            each.distribution,
            f"skipped: {each.problem}" if each.problem else _list(things),
        )
        for each, things in zip(plugins, supplies, strict=True)
    )
    show_table(["plugin", "distribution", "supplies"], rows, cut=False)


def _status(info: armnn.BackendInfo) -> str:
    if info.problem:
        return f"unavailable: {info.problem}"
    ready = "ready" if info.is_default else "ready, if named in --backends"
    return f"{ready}: {info.device}" if info.device else ready


def _list(things: dict[str, list[str]]) -> str:
    return "; ".join(f"{kind} {', '.join(names)}" for kind, names in things.items() if names)
