"""A worker's line to jaxstack: lines of JSON on descriptor 3."""

import contextlib
import faulthandler
import json
import os
import signal
from typing import Any


def valid_text(text: str) -> str:
    """Spells out the bytes of a file's name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def write_stacks_to(log: int) -> None:
    """Python's stack and then the native one, at a crash and when jaxstack asks for them."""
    request = signal.SIGRTMAX - 1
    writer = None
    # This Python may lack ctypes, or the folder may forbid running code.
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        writer = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "_jaxstack_stack.so"))
        writer.jaxstack_watch_signals(log, request)
    faulthandler.enable(log)
    faulthandler.register(request, log, chain=writer is not None)
    if writer is not None:
        writer.jaxstack_widen_signal_stack()


class Channel:
    def __init__(self) -> None:
        # Tests may close or reuse the low descriptors, and their children must not inherit ours.
        self.descriptor, self.log = os.dup(3), os.dup(2)
        os.close(3)
        write_stacks_to(self.log)
        self.pid = os.getpid()
        self.orders = os.fdopen(self.descriptor, "rb", closefd=False)
        # Tests replace these with mocks.
        self.write, self.seek, self.getpid = os.write, os.lseek, os.getpid
        self.encode, self.decode = json.JSONEncoder(ensure_ascii=False).encode, json.loads

    def send(self, event: str, **fields: Any) -> None:
        if self.getpid() != self.pid:
            # A test has forked, and its child has come back into pytest.
            os._exit(0)
        fields |= {"event": event, "log": self.seek(self.log, 0, os.SEEK_CUR)}
        data = (self.encode(fields) + "\n").encode(errors="replace")
        while data:
            data = data[self.write(self.descriptor, data) :]

    def receive(self) -> dict[str, Any]:
        order: dict[str, Any] = self.decode(self.orders.readline())
        return order
