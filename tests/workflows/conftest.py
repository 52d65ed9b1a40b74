from concurrent.futures import Future
from contextlib import contextmanager

import pytest

from vidrep.workflows.study.backends import Backend
from vidrep.workflows.study.stages import execute


@pytest.fixture
def in_process(monkeypatch):
    """Do a study's stages in this process, which saves starting a worker."""

    @contextmanager
    def backend(study, device, workers):
        def submit(stage):
            future = Future()
            future.set_result(execute(stage, study, device, 1))
            return future

        yield Backend(submit, 1)

    monkeypatch.setattr("vidrep.workflows.study.run.local_backend", backend)
