"""Checking one case against the reference, in every setting."""

from armnn.errors import ArmnnError
from armnn.testing._bench import Bench
from armnn.testing._draft import Case, Draft, Setting
from armnn.testing._outcome import FaultError, require


def check(bench: Bench, case: Case) -> None:
    for setting in Setting:
        try:
            _check_in(bench, Draft(case, setting))
        except (FaultError, ArmnnError) as fault:
            raise FaultError(f"{setting}, {fault}") from fault


def _check_in(bench: Bench, draft: Draft) -> None:
    with bench.watched(draft) as (session, watch):
        busy = {each.backend for each in session.placement}
        require(bench.name in busy, "the case was optimised away")
        for _ in range(2):  # The second run finds whatever the first left behind.
            feeds = draft.feeds()
            bench.require_right(draft, feeds, session.run(feeds))
            watch.require_inputs_intact(feeds)
