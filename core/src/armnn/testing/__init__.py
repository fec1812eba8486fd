"""A conformance suite for backends: `python -m armnn.testing NAME`, or `check_backend(NAME)`."""

from armnn.testing._outcome import Outcome, Verdict
from armnn.testing._suite import check_backend

__all__ = ["Outcome", "Verdict", "check_backend"]
