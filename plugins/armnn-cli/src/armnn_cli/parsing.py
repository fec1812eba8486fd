"""Two things that Typer lacks: several values after one option, and groups of shared options."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption

# What a stray word was most likely meant for, in a command that has the flag.
_REMEDIES = {
    "--input": "give input files after --input",
    "--prompt": "give the text after --prompt, in quotes",
}


class Command(TyperCommand):
    """Reads `--input a b` as `--input a --input b`, once the arguments have been given."""

    allow_extra_args = True  # `parse_args` refuses them itself, with a remedy.

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            flag: option
            for option in self.params
            if isinstance(option, TyperOption) and not option.is_flag
            for flag in option.opts
        }
        arguments_left = sum(isinstance(each, TyperArgument) for each in self.params)
        spread = []
        repeatable = ""  # The flag of the latest option, if that takes several values.
        words = iter(args)
        for word in words:
            if word.startswith("-"):
                flag = word.partition("=")[0]
                repeatable = flag if flag in takes_value and takes_value[flag].multiple else ""
                value = next(words, None) if word in takes_value else None
                spread += [word] if value is None else [word, value]
            elif repeatable and arguments_left <= 0:
                spread += [repeatable, word]
            else:
                arguments_left -= 1
                spread.append(word)
        if strays := super().parse_args(ctx, spread):
            remedies = [remedy for flag, remedy in _REMEDIES.items() if flag in takes_value]
            ctx.fail("; ".join([f"{strays[0]!r} belongs to no option", *remedies]))
        return []


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, as if they were the command's own."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def regrouped(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    flat = [
        field.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for field in fields.get(name, {name: parameter}).values()
    ]
    vars(regrouped)["__signature__"] = inspect.Signature(flat)
    regrouped.__annotations__ = {field.name: field.annotation for field in flat}
    return regrouped
