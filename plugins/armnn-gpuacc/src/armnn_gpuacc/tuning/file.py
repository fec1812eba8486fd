"""Tuning results on disk: JSON that names variants, for any number of devices."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import attrs
from attrs.validators import instance_of

from armnn.errors import InvalidArgumentError

_FORMAT, _VERSION = "armnn GpuAcc tuning", 1
_REMEDY = "Delete it, or name another `tuning_file`, and load the model with a `tuning_level`."


@attrs.frozen
class TunedVariant:
    variant: str = attrs.field(validator=instance_of(str))
    level: int = attrs.field(validator=instance_of(int))
    """How hard the search was, so that a harder one repeats it."""


@attrs.frozen
class TuningFile:
    path: Path
    is_cache: bool = False
    """The user did not name this file, so trouble with it is no error."""

    def read(self, device: str) -> dict[str, TunedVariant]:
        """The choice for each problem that has been tuned on such a device."""
        return self._read_all().get(device, {})

    def add(self, device: str, choices: Mapping[str, TunedVariant]) -> None:
        """Replace the file at one stroke, keeping whatever else it holds by now."""
        devices = self._read_all()
        devices.setdefault(device, {}).update(choices)
        document = {"format": _FORMAT, "version": _VERSION, "devices": devices}
        draft = self.path.with_name(f"{self.path.name}.{uuid.uuid4().hex}")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(document, default=attrs.asdict, indent=1), encoding="utf-8")
            draft.replace(self.path)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            self._complain(f"cannot be written: {error.strerror}. Name another `tuning_file`.")

    def _read_all(self) -> dict[str, dict[str, TunedVariant]]:
        try:
            document = json.loads(self.path.read_bytes())
            version, devices = document["version"], document["devices"]
            if document["format"] != _FORMAT:
                problem = f"has the format {document['format']!r}, not {_FORMAT!r}"
            elif version != _VERSION:
                problem = f"has version {version!r}, and this release reads {_VERSION}"
            else:
                return {
                    device: {problem: TunedVariant(**choice) for problem, choice in choices.items()}
                    for device, choices in devices.items()
                }
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            problem = "is damaged, or was not written by GpuAcc (Arm NN's own do not carry over)"
        self._complain(f"{problem}. {_REMEDY}")
        return {}

    def _complain(self, problem: str) -> None:
        if not self.is_cache:
            raise InvalidArgumentError(f"the tuning file {str(self.path)!r} {problem}")
