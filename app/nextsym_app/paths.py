"""Shared by the routes and the command line, which must not wait for FastAPI to load."""


def path_of(kind: str) -> str:
    return "/" + kind.replace("_", "/")
