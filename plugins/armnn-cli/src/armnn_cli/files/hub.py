"""Models on the Hugging Face Hub."""

import mmap
import posixpath
import re
from contextlib import suppress
from pathlib import Path

from armnn import InvalidArgumentError
from armnn_cli.extras import require_extra

SCHEME = "hf://"
_FORM = "write hf://OWNER/REPO/PATH"
# How an ONNX tensor names its external file: the key "location", and the length of its value.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")


def download(address: str) -> Path:
    """The file in the Hub's own cache, with its external weights beside it."""
    require_extra("hub", f"a model at {SCHEME}")
    from huggingface_hub import hf_hub_download, parse_hf_uri
    from huggingface_hub.errors import EntryNotFoundError

    try:
        uri = parse_hf_uri(address)
    except ValueError as error:
        raise InvalidArgumentError(f"{error}; {_FORM}") from error
    if not uri.path_in_repo:
        raise InvalidArgumentError(f"{address} names no file; {_FORM}")

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(uri.id, file, repo_type=uri.type, revision=uri.revision))

    try:
        path = fetch(uri.path_in_repo)
        for location in _external_files(path):
            with suppress(EntryNotFoundError):  # The reader says so, if it does need the file.
                fetch(posixpath.join(posixpath.dirname(uri.path_in_repo), location))
    except Exception as error:  # The client lets its HTTP library's own errors through.
        cause = str(error).strip().partition("\n")[0]
        raise InvalidArgumentError(
            f"cannot download {address} ({cause}); check the name and the connection, "
            "and set HF_TOKEN if the repository is private"
        ) from error
    return path


def _external_files(model: Path) -> list[str]:
    """The files in the model's folder, or below it, that it says its weights are in."""
    if not model.stat().st_size:
        return []
    names = set()
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for match in _LOCATION.finditer(data):
            length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
            name = data[match.end() : match.end() + length].decode(errors="replace")
            names.add(posixpath.normpath(name))
    return sorted(name for name in names if name.partition("/")[0] not in ("", ".", ".."))
