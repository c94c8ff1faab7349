"""Starts JAX, runs one computation, and says which backend did it and why others did not."""

import faulthandler
import importlib
import json
import logging
import os
import sys
import traceback
import warnings

# A driver that hangs must not hang the caller.
faulthandler.enable()
patience = os.environ.get("JAXSTACK_BACKEND_SECONDS")
faulthandler.dump_traceback_later(int(patience or 180), exit=True)
messages: list[str] = []
files: list[str] = []


def describe(error: BaseException) -> str:
    """Also notes the files that it passed through, the innermost of its first cause first."""
    if cause := error.__cause__:
        describe(cause)
    if isinstance(error, ImportError) and error.path and error.path.endswith(".so"):
        files.append(error.path)
    files.extend(frame.filename for frame in reversed(traceback.extract_tb(error.__traceback__)))
    return "".join(traceback.format_exception_only(type(error), error)).strip()


class Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        text = record.getMessage() + (f": {describe(error)}" if error else "")
        if record.levelno >= logging.WARNING or "Unable to initialize" in text:
            messages.append(text)


def broken_kernels() -> list[str]:
    """jaxlib hides an ImportError of these, and an operation then fails much later."""
    broken = []
    for package in [name for name in sys.modules if name.startswith("jax_") and "." not in name]:
        for module in ("_linalg", "_prng", "_solver", "_sparse", "_triton"):
            try:
                if package.endswith("_plugin"):
                    importlib.import_module(f"{package}.{module}")
            except ModuleNotFoundError:
                pass
            except ImportError as error:
                broken.append(describe(error))
    return broken


logging.getLogger().addHandler(Collector())
result: dict[str, object] = {"backend": "", "devices": [], "error": ""}
with warnings.catch_warnings(record=True) as caught:
    try:
        import jax

        if patience and not hasattr(jax, "devices"):
            result["unfinished"] = f"{jax.__file__} has no `devices`"
        logging.getLogger("jax._src.xla_bridge").setLevel(logging.INFO)
        devices = jax.devices()
        # Both vendors call their platform "gpu".
        vendors = [v for v in ("rocm", "cuda") if v in devices[0].client.platform_version.lower()]
        result["backend"] = vendors[0] if vendors else devices[0].platform
        result["devices"] = kinds = [device.device_kind for device in devices]
        # The first compilation may outlast the caller's patience.
        print("\njaxstack-backend", result["backend"], *kinds, sep="\t", flush=True)
        if early := os.environ.get("JAXSTACK_BACKEND_FILE"):
            with open(f"{early}.new", "w") as file:
                file.write(f"{result['backend']}\n{devices[0].device_kind}")
            os.replace(f"{early}.new", early)
        total = int(jax.jit(lambda x: (x * 2).sum())(jax.numpy.arange(4)))
        if total != 12:
            result["error"] = f"2 * (0 + 1 + 2 + 3) came out as {total}"
        result["broken_kernels"] = broken_kernels()
    except Exception as error:
        result["error"] = describe(error)

messages += [str(w.message) for w in caught if issubclass(w.category, RuntimeWarning)]
result["messages"] = [message for message in messages if "'tpu'" not in message]
result["files"] = files
print("\njaxstack-answer", json.dumps(result), flush=True)
sys.stderr.flush()
os._exit(0)
