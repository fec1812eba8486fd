"""A model's files, on this machine or on the Hugging Face Hub. They are only ever read as data."""

import json
import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from armnn import InvalidArgumentError, ModelFormatError

_SCHEME = "hf://"


class _Place(NamedTuple):
    path: PurePosixPath
    exists: Callable[[str], bool]
    fetch: Callable[[str], Path]


class Folder:
    """`source` is a folder, or one ONNX file in it, which is then `chosen`.

    A file on the Hub is downloaded when it is first asked for.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.name = os.fspath(source)
        locate = _on_hub if self.name.startswith(_SCHEME) else _on_disk
        path, self._exists, self._fetch = locate(self.name)
        self.chosen = path.name if path.suffix == ".onnx" else None
        home = path.parent if self.chosen else path
        # Published ONNX files lie in `onnx/`, and their configuration beside that.
        self._homes = [home, home.parent] if home.name == "onnx" else [home]

    def has(self, name: str) -> bool:
        """Whether the file is there. It is not downloaded."""
        return self._locate(name) is not None

    def find(self, name: str) -> Path | None:
        return self._fetch(file) if (file := self._locate(name)) else None

    def _locate(self, name: str) -> str | None:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise ModelFormatError(f"{self.name} asks for {name!r}, which is outside its folder")
        return next(filter(self._exists, (str(home / name) for home in self._homes)), None)

    def text(self, name: str) -> str | None:
        try:
            return path.read_text("utf-8-sig") if (path := self.find(name)) else None
        except UnicodeDecodeError as error:
            raise self.damaged(name, error) from error

    def settings(self, name: str) -> dict[str, Any]:
        """What a JSON file holds. One that is missing holds nothing."""
        text = self.text(name)
        try:
            settings = {} if text is None else json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self.damaged(name, error) from error
        if not isinstance(settings, dict):
            raise self.damaged(name, "it is not a JSON object")
        return settings

    def missing(self, what: str, remedy: str = "download the model again") -> ModelFormatError:
        return ModelFormatError(f"{self.name} has no {what}; {remedy}")

    def damaged(self, name: str, cause: object) -> ModelFormatError:
        return ModelFormatError(
            f"{name} of {self.name} is damaged ({cause}); download it again, "
            "with `git lfs pull` if the folder is a clone"
        )


def _on_disk(name: str) -> _Place:
    path = Path(name).expanduser().absolute()
    if not (path.is_file() if path.suffix == ".onnx" else path.is_dir()):
        raise InvalidArgumentError(
            f"{name} is not a model's folder; give a folder, an ONNX file in one, "
            "or hf://OWNER/REPO"
        )
    return _Place(PurePosixPath(path), lambda file: Path(file).is_file(), Path)


def _on_hub(address: str) -> _Place:
    """Without a connection, the files are those that an earlier use left in the Hub's cache."""
    import huggingface_hub as hub

    try:
        uri = hub.parse_hf_uri(address.rstrip("/"))
    except ValueError as error:
        raise InvalidArgumentError(f"{error}; write hf://OWNER/REPO") from error
    path = PurePosixPath(uri.path_in_repo)
    version: dict[str, Any] = {"repo_type": uri.type, "revision": uri.revision}

    def cached(file: str) -> str:
        found = hub.try_to_load_from_cache(uri.id, file, **version)
        return found if isinstance(found, str) else ""

    def download(file: str) -> Path:
        try:
            return Path(hub.hf_hub_download(uri.id, file, **version))
        except Exception as error:  # The client lets its HTTP library's own errors through.
            raise _unreachable(f"{file} of {address}", error) from error

    try:
        files = set(hub.list_repo_files(uri.id, **version))
    except Exception as error:
        homes, names = (path, *path.parents), ("config.json", "genai_config.json")
        if any(cached(str(home / name)) for home in homes for name in names):
            return _Place(path, lambda file: bool(cached(file)), lambda file: Path(cached(file)))
        raise _unreachable(address, error) from error
    return _Place(path, files.__contains__, download)


def _unreachable(what: str, error: Exception) -> InvalidArgumentError:
    cause = str(error).strip().partition("\n")[0]
    return InvalidArgumentError(
        f"cannot download {what} ({cause}); check the name and the connection, "
        "and set HF_TOKEN if the repository is private"
    )
