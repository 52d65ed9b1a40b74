import json
import os
import subprocess
import sys
import time

# Tests run in two processes on small inputs, where more threads only get in each other's way.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import vidrep  # noqa: E402
from vidrep.cli.main import main  # noqa: E402
from vidrep.core.folders import claim  # noqa: E402
from vidrep.data.geometry import Geometry  # noqa: E402
from vidrep.data.manifest import finish_dataset  # noqa: E402
from vidrep.data.shards import write_shard  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Run a command that must succeed, and return its JSON."""

    def run(*words):
        capsys.readouterr()
        status = main([*map(str, words), "--json"])
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return json.loads(captured.out)

    return run


@pytest.fixture
def cli_error(capsys):
    """Run a command that must be refused, and return its message."""

    def run(*words):
        capsys.readouterr()
        status = main(list(map(str, words)))
        captured = capsys.readouterr()
        assert (status, captured.out) == (2, "")
        return captured.err

    return run
