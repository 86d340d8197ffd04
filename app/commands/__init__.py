"""The command line's commands. They import numba and the service only when they run."""
