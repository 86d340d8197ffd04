"""The page at `/`: static files, with no CDN and no build step."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file for file in files("nextsym_app").joinpath("page").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def index() -> Response:
    return asset("index.html")


@router.get("/page/{name}")
def asset(name: str) -> Response:
    media_type = _TYPES.get(name.rpartition(".")[2])
    if name not in _FILES or media_type is None:
        raise HTTPException(404)
    return Response(_FILES[name].read_bytes(), 200, _HEADERS, media_type)
