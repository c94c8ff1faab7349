"""Holds the kernel library, and refuses a processor that cannot run it."""

import ctypes
import os

_guard = ctypes.CDLL(os.path.join(os.path.dirname(__file__), f"lib{__name__}_cpu_guard.so"))
_guard.JaxkitMissingCpuFeatures.restype = ctypes.c_char_p
if _missing := _guard.JaxkitMissingCpuFeatures():
    raise ImportError(
        f"{__name__} was compiled for a processor with {_missing.decode()}, which this one lacks; "
        "build it again without those -m or -march options"
    )
