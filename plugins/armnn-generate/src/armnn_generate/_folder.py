"""A model's files, on this machine or on the Hugging Face Hub. They are only ever read as data."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from armnn import InvalidArgumentError, ModelFormatError

_SCHEME = "hf://"


class Folder:
    """`source` is a folder, or one ONNX file in it, which is then `chosen`.

    A file on the Hub is downloaded when it is first asked for.
    """

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.name = os.fspath(source)
        self._fetch: Callable[[str], Path | None]
        if self.name.startswith(_SCHEME):
            path, self._fetch = _on_hub(self.name)
        else:
            path, self._fetch = _on_disk(self.name)
        self.chosen = path.name if path.suffix == ".onnx" else None
        home = path.parent if self.chosen else path
        # Published ONNX files lie in `onnx/`, and their configuration beside that.
        self._homes = [home, home.parent] if home.name == "onnx" else [home]

    def find(self, name: str) -> Path | None:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise ModelFormatError(f"{self.name} asks for {name!r}, which is outside its folder")
        return next(filter(None, (self._fetch(str(home / name)) for home in self._homes)), None)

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


def _on_disk(name: str) -> tuple[PurePosixPath, Callable[[str], Path | None]]:
    path = Path(name).expanduser().absolute()
    if not (path.is_file() if path.suffix == ".onnx" else path.is_dir()):
        raise InvalidArgumentError(
            f"{name} is not a model's folder; give a folder, an ONNX file in one, "
            "or hf://OWNER/REPO"
        )
    return PurePosixPath(path), lambda file: Path(file) if Path(file).is_file() else None


def _on_hub(address: str) -> tuple[PurePosixPath, Callable[[str], Path | None]]:
    from huggingface_hub import parse_hf_uri

    try:
        uri = parse_hf_uri(address.rstrip("/"))
    except ValueError as error:
        raise InvalidArgumentError(f"{error}; write hf://OWNER/REPO") from error
    return PurePosixPath(uri.path_in_repo), partial(_download, uri.id, uri.type, uri.revision)


def _download(repo: str, kind: str, revision: str | None, file: str) -> Path | None:
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        return Path(hf_hub_download(repo, file, repo_type=kind, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The client lets its HTTP library's own errors through.
        if try_to_load_from_cache(repo, file, None, revision, kind) is _CACHED_NO_EXIST:
            return None
        cause = str(error).strip().partition("\n")[0]
        raise InvalidArgumentError(
            f"cannot download {file} of {repo} ({cause}); check the name and the connection, "
            "and set HF_TOKEN if the repository is private"
        ) from error
