"""The HTTP service, the page and the command line.

The names here load on first use, since `nextsym --help` imports this package too.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from nextsym_app.application import create_app, lifespan
    from nextsym_app.dependencies import current_caller
    from nextsym_worker.settings import Settings

    app: FastAPI

__all__ = ["Settings", "app", "create_app", "current_caller", "lifespan"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "dependencies" if name == "current_caller" else "application"
    module = import_module(f"{__name__}.{home}")
    globals()[name] = module.create_app() if name == "app" else getattr(module, name)
    return globals()[name]
