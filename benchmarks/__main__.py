"""Measure each hot path beside its baseline: `make bench`, or `python -m benchmarks NAME...`."""

import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import acting, inputs, learning, reading, updates
from vidrep.core.host import own_process
from vidrep.core.processes import core_count

ROWS = {
    "update": learning.update,
    "defaults": updates.defaults,
    "probing": learning.probing,
    "waiting": learning.waiting,
    "lerobot": reading.lerobot,
    "scale": reading.scale,
    "action": acting.action,
    "gridworld": inputs.gridworld,
    "atari": inputs.atari,
    "dmc": inputs.dmc,
    "video": inputs.video,
    "help": inputs.help_text,
    "demo": acting.demo,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - ROWS.keys():
        sys.exit(f"Unknown benchmark {min(unknown)!r}. Choose from: {', '.join(ROWS)}.")
    own_process()
    print(f"{platform.platform()}, {core_count()} cores\n")
    print("| Work | vidrep | Baseline | Result | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ROWS:
            for row in ROWS[name](Path(folder)):
                print(f"| {' | '.join(row)} |", flush=True)
