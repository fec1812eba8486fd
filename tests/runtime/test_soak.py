"""A short soak, for its checks of the answers. The full one judges memory."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.timeout(600, method="thread")  # The interrupts take the alarm signal.


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc"])
def test_answers_survive_reloads_closes_and_interrupts(monkeypatch, backend):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from soak import Soak

    soak = Soak(backend)
    for _ in range(3):
        soak.cycle()
        soak.close_under_threads()
    with soak.load() as session:
        for step in range(1, 60):
            soak.interrupt(session, step * 37e-6)
            soak.resize(session, step + 1, 70 - step)
        assert (session.run(soak.image)["scores"] == soak.expected).all()
