"""JAX operations that run this project's C++ kernels."""

# First, since it checks the processor before any compiled code runs.
import myproject_kernels  # noqa: F401

from ._lu import lu
from ._rms_norm import rms_norm
from ._rotary import rotary
from ._scale import scale
from ._segment_cumsum import segment_cumsum
from ._top_k import top_k

__all__ = ["lu", "rms_norm", "rotary", "scale", "segment_cumsum", "top_k"]
