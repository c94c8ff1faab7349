"""Holds the kernel library, which does not depend on the version of Python."""
