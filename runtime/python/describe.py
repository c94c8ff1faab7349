"""Prints what jaxstack needs to know about this interpreter, as JSON."""

import json
import sys
import sysconfig

FREE_THREADED = "-ft" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""

json.dump(
    {
        "version": f"{sys.version_info.major}.{sys.version_info.minor}{FREE_THREADED}",
        "site_packages": sysconfig.get_path("platlib"),
    },
    sys.stdout,
)
