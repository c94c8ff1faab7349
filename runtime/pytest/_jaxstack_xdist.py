"""Gives a suite what it has under xdist, whether or not that is installed.

Plugins take `config.workerinput` to mean that a controller has configured them, and leave their
shared work to it. So if the suite's own hooks tell the two roles apart, jaxstack starts a
controller. Otherwise each worker is configured and ended as plain pytest is, and has `workerinput`
in between.
"""

import fcntl
import os
import pickle
import re
from collections.abc import Generator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import pytest
from _jaxstack_channel import Channel
from _jaxstack_reporter import Reporter

SIGNS_OF_ROLES = re.compile(
    rb"worker(in|out)put|is_xdist_|get_xdist_worker_id|pytest_configure_node|pytest_testnodedown"
)
HANDED_OVER = "controller.pickle"


def tells_roles_apart(config: pytest.Config) -> bool:
    """Whether a conftest.py does, or another plugin that is not an installed one."""
    for plugin in config.pluginmanager.get_plugins():
        path = vars(plugin).get("__file__") if isinstance(plugin, ModuleType) else None
        if not path or not os.path.isfile(path) or plugin.__name__.startswith("_pytest."):
            continue
        is_own = "-packages/" not in path or path.endswith("/conftest.py")
        if is_own and SIGNS_OF_ROLES.search(Path(path).read_bytes()):
            return True
    return False


def worker_input(config: pytest.Config, settings: dict[str, Any], place: int) -> dict[str, Any]:
    return {
        "workerid": f"gw{place}",
        "workercount": settings["workers"],
        "testrunuid": getattr(config.option, "testrunuid", None) or settings["run_id"],
        "mainargv": ["pytest", *config.invocation_params.args],
    }


class TemporaryFolders:
    """Gives this process a base folder inside the run's, which the first to need one makes."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.note, self.name = os.path.join(settings["scratch"], "basetemp"), settings["name"]

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: Any) -> None:
        if factory := getattr(config, "_tmp_path_factory", None):
            self.factory, self.original = factory, factory.getbasetemp
            factory.getbasetemp = self.get_base

    def get_base(self) -> Any:
        if self.factory._basetemp is None:
            with open(self.note, "a+b") as note:
                fcntl.flock(note, fcntl.LOCK_EX)
                note.seek(0)
                if not (shared := note.read()):
                    note.write(shared := os.fsencode(self.original()))
            os.makedirs(shared, mode=0o700, exist_ok=True)
            self.factory._basetemp = None
            self.factory._given_basetemp = Path(os.fsdecode(shared), self.name)
        return self.original()


class XdistFixtures:
    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "xdist_group(name): run these tests in one worker")

    @pytest.fixture(scope="session")
    def worker_id(self, pytestconfig: Any) -> Any:
        return pytestconfig.workerinput["workerid"]

    @pytest.fixture(scope="session")
    def testrun_uid(self, pytestconfig: Any) -> Any:
        return pytestconfig.workerinput["testrunuid"]


class WorkerRole:
    def __init__(self, channel: Channel, settings: dict[str, Any]) -> None:
        self.channel, self.settings = channel, settings
        self.scratch = Path(settings["scratch"])
        self.input: dict[str, Any] = {}
        self.has_controller = False

    def join_controller(self, config: Any) -> None:
        self.channel.send("wants_controller")
        self.has_controller = self.channel.receive()["is_there"]
        if not self.has_controller:
            return
        inputs, variables = pickle.loads((self.scratch / HANDED_OVER).read_bytes())
        os.environ.update(variables)
        config.workerinput, config.workeroutput = inputs[self.settings["place"]], {}
        if coverage := config.pluginmanager.get_plugin("_cov"):
            # It has started by itself, and jaxstack gathers its files.
            coverage._is_worker = lambda _session: False

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        self.input = worker_input(config, self.settings, self.settings["place"])
        os.environ["PYTEST_XDIST_TESTRUNUID"] = self.input["testrunuid"]
        if not any(map(config.pluginmanager.has_plugin, ("xdist", "xdist.plugin"))):
            config.pluginmanager.register(XdistFixtures())
        # --stepwise remembers nothing in a worker.
        if tells_roles_apart(config) and not getattr(config.option, "stepwise", False):
            self.join_controller(config)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Generator[None, None, None]:
        if not self.has_controller:
            session.config.workerinput, session.config.workeroutput = self.input, {}
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        config: Any = session.config
        if not self.has_controller:
            for name in ("workerinput", "workeroutput"):
                vars(config).pop(name, None)
        yield
        if self.has_controller:
            config.workeroutput["exitstatus"] = int(session.exitstatus)
            data = pickle.dumps((config.workerinput, config.workeroutput))
            (self.scratch / f"{self.settings['name']}.output").write_bytes(data)


class ControllerRole(Reporter):
    def __init__(self, channel: Channel, settings: dict[str, Any]) -> None:
        super().__init__(settings)
        self.channel, self.settings = channel, settings
        self.variables: dict[str, str] = {}

    @pytest.hookimpl(tryfirst=True, specname="pytest_cmdline_main")
    def pytest_note_variables(self) -> None:
        self.variables = dict(os.environ)

    @staticmethod
    def tell(config: pytest.Config, hook: str, given: Any, returned: Any, **more: Any) -> None:
        """Calls one of xdist's hooks about a worker, except in pytest-cov."""
        plugins = config.pluginmanager
        if hasattr(config.hook, hook):
            gateway = SimpleNamespace(id=given["workerid"])
            node = SimpleNamespace(
                config=config, gateway=gateway, workerinput=given, workeroutput=returned
            )
            plugins.subset_hook_caller(hook, [plugins.get_plugin("_cov")])(node=node, **more)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        config = session.config
        # This is how `xdist.is_xdist_controller` knows.
        config.option.dist = "load"
        places = range(self.settings["workers"])
        inputs = [worker_input(config, self.settings, place) for place in places]
        for given in inputs:
            self.tell(config, "pytest_configure_node", given, {})
        # xdist's workers inherit what the controller's hooks have set.
        variables = dict(os.environ.items() - self.variables.items())
        (self.scratch / HANDED_OVER).write_bytes(pickle.dumps((inputs, variables)))
        self.channel.send("ready")
        self.channel.receive()
        return super().pytest_collection(session)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        super().pytest_runtestloop(session)
        for path in sorted(self.scratch.glob("*.output")):
            given, returned = pickle.loads(path.read_bytes())
            self.tell(session.config, "pytest_testnodedown", given, returned, error=None)
        return True
