"""`offline.py COMMAND...`, in a new network namespace: fails if the command seeks another host."""

import fcntl
import functools
import re
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

SOUGHT_ANOTHER_HOST = 99
# The process namespace ends whatever the command leaves running.
_UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child")
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@functools.cache
def prefix():
    """The words that give a command nothing but loopback. None if this system forbids that."""
    words = [*_UNSHARE, sys.executable, __file__]
    if shutil.which("unshare") and not subprocess.call([*words, "true"], stderr=subprocess.DEVNULL):
        return words
    return None


def _attempts_without_a_route():
    names, values = map(str.split, Path("/proc/net/snmp").read_text().splitlines()[:2])
    six = Path("/proc/net/snmp6")
    counts = re.findall(r"Ip6OutNoRoutes\s+(\d+)", six.read_text() if six.exists() else "")
    return sum(map(int, [values[names.index("OutNoRoutes")], *counts]))


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    status = subprocess.run(sys.argv[1:]).returncode
    sys.exit(SOUGHT_ANOTHER_HOST if _attempts_without_a_route() else status)
