"""Models on the Hugging Face Hub."""

import re
from contextlib import suppress
from pathlib import Path

from armnn import InvalidArgumentError

SCHEME = "hf://"
_ADDRESS = re.compile(r"hf://(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?/(?P<file>.*[^/])")
_WEIGHTS_SUFFIXES = ("_data", ".data")  # What exporters add to name an ONNX model's external data.


def download(address: str) -> Path:
    """The file in the Hub's own cache, with its external weights beside it."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    if not (match := _ADDRESS.fullmatch(address)):
        raise InvalidArgumentError(f"{address} names no file; write hf://OWNER/REPO/PATH")

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(match["repo"], file, revision=match["revision"]))

    try:
        path = fetch(match["file"])
        for suffix in _WEIGHTS_SUFFIXES if path.suffix == ".onnx" else ():
            with suppress(EntryNotFoundError):
                fetch(match["file"] + suffix)
    except Exception as error:  # The client lets its HTTP library's own errors through.
        cause = str(error).strip().partition("\n")[0]
        raise InvalidArgumentError(
            f"cannot download {address} ({cause}); check the name and the connection, "
            "and set HF_TOKEN if the repository is private"
        ) from error
    return path
