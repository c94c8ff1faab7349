"""Starts one pytest process of `jaxstack test`: `SETTINGS PYTEST_ARGUMENT...`.

Its `role` is a worker, the stand-in for xdist's controller, or the reporter that writes other
plugins' reports.
"""

import json
import os
import sys
from typing import Any


def run_worker(settings: dict[str, Any]) -> None:
    import _jaxstack_channel

    # Before pytest, since a crash in that import needs its stack too.
    channel = _jaxstack_channel.Channel()

    import pytest
    from _jaxstack_collection import Collection
    from _jaxstack_compile_cache import CompileCache
    from _jaxstack_options import WorkerOptions
    from _jaxstack_worker import Worker
    from _jaxstack_xdist import TemporaryFolders, WorkerRole

    prepare_process(settings)
    options = WorkerOptions(settings)
    collection = Collection(channel)
    role = WorkerRole(channel, settings)
    worker = Worker(channel, options, collection, role)
    plugins: list[object] = [options, collection, worker, role, TemporaryFolders(settings)]
    plugins.append(worker.remarks)
    if settings["compile_cache"]:
        plugins.append(CompileCache(settings["compile_cache"]))
    status = pytest.main(plugins=plugins)
    # The process then exits with 0, so that any other status comes from what runs at exit.
    channel.send("ended", status=int(status), expected=worker.expected_status())


def run_controller(settings: dict[str, Any]) -> None:
    import _jaxstack_channel

    channel = _jaxstack_channel.Channel()

    import pytest
    from _jaxstack_xdist import ControllerRole, TemporaryFolders

    prepare_process(settings)
    sys.exit(pytest.main(plugins=[ControllerRole(channel, settings), TemporaryFolders(settings)]))


def run_reporter(settings: dict[str, Any]) -> None:
    import pytest
    from _jaxstack_reporter import Reporter
    from _jaxstack_xdist import TemporaryFolders

    prepare_process(settings)
    sys.exit(pytest.main(plugins=[Reporter(settings), TemporaryFolders(settings)]))


def prepare_process(settings: dict[str, Any]) -> None:
    """Makes `sys.path` what `python -m pytest` has, and chooses JAX's platform."""
    from _jaxstack_platform import keep_jax_on_cpu

    del sys.path[0]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.getcwd()
    if settings["keeps_jax_on_cpu"]:
        keep_jax_on_cpu()


def main() -> None:
    settings = json.loads(sys.argv[1])
    sys.argv = ["pytest", *sys.argv[2:]]
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    if settings["own_hash_seed"]:
        del os.environ["PYTHONHASHSEED"]
    roles = {"worker": run_worker, "controller": run_controller, "reporter": run_reporter}
    roles[settings["role"]](settings)


if __name__ == "__main__":
    main()
