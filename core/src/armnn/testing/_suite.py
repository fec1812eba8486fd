"""Every check, in order."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from armnn.errors import ArmnnError
from armnn.graph import refuse_if
from armnn.testing import _computing, _lifecycle, _sessions
from armnn.testing._bench import Bench
from armnn.testing._cases import CASES
from armnn.testing._outcome import DeclinedError, FaultError, Outcome, Verdict


def check_backend(
    name: str,
    *,
    only: str = "",
    options: Mapping[str, Any] | None = None,
    plugins: Iterable[object] = (),
) -> Iterator[Outcome]:
    """Run the checks whose names contain `only`, and yield each outcome as it comes.

    `options` are the backend's `backend_options`. `plugins` is as for `Runtime`.
    """
    bench = Bench(name, options or {}, plugins)
    checks: dict[str, Callable[[], None]] = {
        **{title: partial(check, bench) for title, check in _lifecycle.CHECKS.items()},
        **{f"operator {each.name}": partial(_computing.check, bench, each) for each in CASES},
        **{title: partial(check, bench) for title, check in _sessions.CHECKS.items()},
    }
    chosen = [title for title in checks if only.lower() in title.lower()]
    refuse_if(not chosen, f"no check has {only!r} in its name")
    return (_attempt(title, checks[title]) for title in chosen)


def _attempt(title: str, check: Callable[[], None]) -> Outcome:
    try:
        check()
    except DeclinedError as refusal:
        return Outcome(title, Verdict.DECLINED, str(refusal))
    except (FaultError, ArmnnError) as fault:
        return Outcome(title, Verdict.FAILED, str(fault))
    except Exception:
        return Outcome(title, Verdict.FAILED, traceback.format_exc(limit=-2).strip())
    return Outcome(title, Verdict.PASSED)
