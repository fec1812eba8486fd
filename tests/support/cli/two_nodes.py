"""`two_nodes.py COMMAND...` runs it with `--ray ADDRESS` of a new cluster, and kills a worker.

The command must run on the backend of `witness.py`, whose workers wait in mid-job at a gate.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Loopback only.

from ray.cluster_utils import Cluster


def wait_for(is_ready, job):
    while not is_ready():
        assert job.poll() is None, "the job ended early"
        time.sleep(0.05)


# As in the product, and for its reasons: no dashboard process, and no search for TPUs.
with mock.patch("ray._private.services.start_api_server", return_value=("", None)):
    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(include_dashboard=False, no_monitor=True, resources={"TPU": 0})
try:
    with subprocess.Popen([*sys.argv[1:], "--ray", cluster.address]) as job:
        try:
            wait_for(lambda: len(list(Path("gate").iterdir())) == 2, job)
            os.kill(int(next(Path("gate").iterdir()).name), signal.SIGKILL)
        finally:
            Path("gate/open").touch()
finally:
    cluster.shutdown()
sys.exit(job.returncode)
