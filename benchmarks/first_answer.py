"""A fresh process's way to its first answer, and its memory: `ENGINE MODEL [LIBRARY]`."""

import json
import re
import sys
from pathlib import Path

import engines

if __name__ == "__main__":
    model = Path(sys.argv[2])
    engine = getattr(engines, sys.argv[1])(
        Path(sys.argv[-1]), engines.sample_inputs(model), threads=1
    )
    engine()
    status = Path("/proc/self/status").read_text()
    kilobytes = re.findall(r"(VmRSS|VmHWM):\s*(\d+)", status)
    print(json.dumps({name: int(size) / 1024 for name, size in kilobytes}), flush=True)
