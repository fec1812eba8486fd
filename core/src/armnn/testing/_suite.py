"""Every check, in order."""

import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from armnn.errors import ArmnnError
from armnn.graph import refuse_if
from armnn.testing import _computing, _lifecycle, _sessions
from armnn.testing._cases import CASES, sizes
from armnn.testing._forms import FORMS
from armnn.testing._harness import Harness
from armnn.testing._outcome import BlockedError, DeclinedError, FaultError, Outcome, Verdict

_Check: TypeAlias = Callable[[], str | None]  # It may return a remark.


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
    harness = Harness(name, options or {}, plugins)
    checks = dict(_checks(harness))
    chosen = [title for title in checks if only.lower() in title.lower()]
    refuse_if(not chosen, f"no check has {only!r} in its name")
    reported: dict[Hashable, str] = {}
    return (_attempt(title, checks[title], reported) for title in chosen)


def _checks(harness: Harness) -> Iterator[tuple[str, _Check]]:
    for title, check in _lifecycle.CHECKS.items():
        yield title, partial(check, harness)
    for form in FORMS:  # First, since their failures name the attribute that is at fault.
        title = f"operator {form.name}"
        yield f"{title}, every attribute", partial(_computing.check_attributes, harness, form)
        yield f"{title}, open sizes", partial(_computing.check_open_sizes, harness, form)
    for case in CASES:
        yield f"operator {case.name}", partial(_computing.check, harness, case)
    for case in sizes.cases():
        yield f"operator {case.name}, open sizes", partial(_computing.check_sizes_of, harness, case)
    yield "operator Random, every attribute", partial(_computing.check_noise, harness)
    for title, check in _sessions.CHECKS.items():
        yield title, partial(check, harness)


def _attempt(title: str, check: _Check, reported: dict[Hashable, str]) -> Outcome:
    """`reported` has the first check that failed on each operator, or at each place in the code."""
    try:
        return Outcome(title, Verdict.PASSED, check() or "")
    except DeclinedError as refusal:
        return Outcome(title, Verdict.DECLINED, str(refusal))
    except BlockedError as obstacle:
        return Outcome(title, Verdict.BLOCKED, str(obstacle))
    except Exception as error:
        if not isinstance(cause := _first_cause(error), FaultError):
            first = reported.setdefault(_signature(cause), title)
            if first != title:
                return Outcome(title, Verdict.BLOCKED, f"by the fault that {first!r} reports")
        elif title.startswith("operator"):
            if known := next((each for each in cause.operators if each in reported), None):
                return Outcome(title, Verdict.BLOCKED, f"{known} already fails {reported[known]!r}")
            reported.update(dict.fromkeys(cause.operators, title))
        if isinstance(cause, FaultError | ArmnnError):
            return Outcome(title, Verdict.FAILED, str(error))
        trace = "".join(traceback.format_exception(cause, limit=-2, chain=False))
        return Outcome(title, Verdict.FAILED, f"{error}\n{trace}".strip())


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


def _signature(error: BaseException) -> Hashable:
    """The same for two exceptions of one type that the same few lines of code have led to."""
    frames = traceback.extract_tb(error.__traceback__, limit=-3)
    ours = Path(__file__).parents[1]
    theirs = [(f.filename, f.lineno) for f in frames if not Path(f.filename).is_relative_to(ours)]
    return type(error).__name__, tuple(theirs) or str(error)
