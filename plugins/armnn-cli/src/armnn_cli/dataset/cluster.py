"""A job on Ray Data. Workers decode and run; the process that started the job keeps the results."""

import logging
import os
import pickle
import socket
from collections.abc import Generator, Iterable, Iterator
from typing import Any
from unittest import mock

import pyarrow as pa

from armnn import BackendError, InvalidArgumentError, Session
from armnn.graph import refuse_if
from armnn_cli.dataset.columns import PATH
from armnn_cli.dataset.worker import Job, Worker
from armnn_cli.extras import require_extra

_LOCAL = "local"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_BACKEND_LOG_LEVEL": "fatal",  # Or every job logs an "error" about its actors' arguments.
    # On Linux too, a new node then stays on loopback, and seeks no route to a public DNS server to
    # learn its own address. A process that joins a cluster takes its node's address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_CONNECT_SECONDS = 10
_TASK_ITEMS = 256  # The most that a worker takes at once, and so the most that its death repeats.
_TASKS_FOR_EACH_WORKER = 4


def process_on_ray(
    address: str, session: Session, job: Job, items: Iterable[str], workers: int | None, cpus: int
) -> Generator[pa.Table]:
    """As `Worker.process`, in no particular order. Each worker takes `cpus` of the cluster's."""
    require_extra("ray", "--ray")
    ray = _connect(address)
    try:
        room = int(ray.cluster_resources().get("CPU", 0)) // cpus
        workers = workers or max(room, 1)
        if workers > room:
            raise InvalidArgumentError(
                f"the cluster has room for {room} workers of {cpus} CPU(s), not {workers}; "
                "lower --workers or --threads"
            )
        dataset = ray.data.from_arrow(_tasks(items, job.batch_size, workers)).map_batches(
            _Actor,
            fn_constructor_args=(ray.put(pickle.dumps(session)), job),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
            batch_size=None,
            batch_format="pyarrow",
            num_cpus=cpus,
        )
        yield from dataset.iter_batches(batch_size=None, batch_format="pyarrow")
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise BackendError(
            f"a Ray worker failed: {cause}\nEvery node needs armnn, and the inputs at the same "
            "path. The results so far are kept: repeat the command to go on."
        ) from error
    finally:
        ray.shutdown()


class _Actor:
    """Ray makes one in each worker, and again if that worker dies."""

    def __init__(self, session: Any, job: Job) -> None:
        import ray

        refuse_if(not job.folder.is_dir(), f"its node has no folder {job.folder}")
        self._worker = Worker(pickle.loads(ray.get(session)), job)

    def __call__(self, task: pa.Table) -> Iterator[pa.Table]:
        yield from self._worker.process(task[PATH].to_pylist())


def _connect(address: str) -> Any:
    """Left to itself, Ray calls on several hosts besides the cluster's. Here it calls on none."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    import ray
    import ray.data

    # A node that finds TPUs asks Google's metadata service about them.
    node = {"include_dashboard": False, "resources": {"TPU": 0}} if address == _LOCAL else {}
    # With the dashboard off, its process does nothing but usage statistics. Even with those off it
    # asks the clouds' metadata services where it is, and no option stops that: so leave it out.
    no_dashboard = mock.patch("ray._private.services.start_api_server", return_value=("", None))
    host, _, port = address.rpartition("//")[2].rpartition(":")
    try:
        if host:  # Ray would try a wrong address for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        with no_dashboard:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **node)
    except (OSError, RuntimeError, ValueError) as error:
        raise InvalidArgumentError(
            f"cannot join Ray at {address} ({error}); give a running head's HOST:PORT, or 'local'"
        ) from error
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    ray.data.DataContext.get_current().enable_progress_bars = False
    return ray


def _tasks(items: Iterable[str], batch_size: int, workers: int) -> list[pa.Table]:
    paths = pa.table({PATH: pa.array(iter(items), pa.large_string())})
    share = min(len(paths) // (workers * _TASKS_FOR_EACH_WORKER), _TASK_ITEMS)
    size = max(share // batch_size, 1) * batch_size
    return [pa.Table.from_batches([batch]) for batch in paths.to_batches(size)]
