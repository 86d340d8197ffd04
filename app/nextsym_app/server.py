"""`nextsym serve`: the application under uvicorn, in a process that is ours to tune."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import uvicorn

from nextsym_app.access import check_listening
from nextsym_app.application import create_app
from nextsym_app.service import Service
from nextsym_worker.logs import configure_logs, log
from nextsym_worker.settings import Settings

# How long the event loop waits for the interpreter lock while inline work runs on a thread.
_SWITCH_SECONDS = 5e-4


class _Server(uvicorn.Server):
    """Goes on answering while jobs drain, which a lifespan cannot: it ends after the listening."""

    service: Service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.service = self.config.app.state.service  # type: ignore[union-attr]
        self.service.warming.add_done_callback(self._warmed)
        waiting = 32 + 2 * self.service.settings.job_threads  # on Redis or the child
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(waiting))
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        log("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log("stopping")
        draining = asyncio.create_task(self.service.drain())
        while not (draining.done() or self.force_exit):
            await asyncio.wait([draining], timeout=0.1)
        await super().shutdown(sockets)

    def _warmed(self, _warming: object) -> None:
        self.should_exit |= self.service.has_failed
        gc.freeze()  # numba's objects would make each full collection a long pause


def _is_news(record: logging.LogRecord) -> bool:
    """uvicorn warns twice of each offer of HTTP/2, and Java makes one with every request."""
    return not record.getMessage().startswith(("Unsupported upgrade", "No supported WebSocket"))


def serve(host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve until SIGTERM or SIGINT. The settings come from the environment."""
    settings = Settings.from_environment()
    check_listening(host, settings)
    configure_logs(settings.log_level)
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # uvicorn raises the signal again once it has stopped, which must not wait for a compilation.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    config = uvicorn.Config(
        create_app(settings),
        host,
        port,
        root_path=settings.root_path,
        lifespan="on",
        http="h11",  # httptools drops the body of a request that offers `Upgrade: h2c`
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than proxies keep an idle connection, so they close first
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)
    server.run()
    if not server.started or server.service.has_failed:
        raise SystemExit(1)
