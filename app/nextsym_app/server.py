"""Running the service under uvicorn."""

import asyncio
import gc
import signal
import socket
import sys

import uvicorn

from nextsym_app.access import check_listening
from nextsym_app.gate import Gate
from nextsym_app.service import Service
from nextsym_app.site import create_site
from nextsym_worker.logs import configure_logs, log, log_fault
from nextsym_worker.settings import Settings

# How long the event loop waits for the interpreter lock while inline work runs on a thread.
_SWITCH_SECONDS = 5e-4
_LAST_REPLIES_SECONDS = 5
# Longer than proxies and clients keep an idle connection, so that they close it first.
_KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    """Listens while kernels compile, and goes on answering while jobs drain."""

    def __init__(self, host: str, port: int, service: Service) -> None:
        self._gate = Gate(service, create_site())
        config = uvicorn.Config(
            self._gate,
            host,
            port,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_LAST_REPLIES_SECONDS,
        )
        super().__init__(config)
        self._service = service
        self.has_failed = False

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        log("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")
        self._starting = asyncio.create_task(self._start_service())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log("stopping")
        self._starting.cancel()
        draining = asyncio.create_task(self._service.drain())
        while not (draining.done() or self.force_exit):
            await asyncio.wait([draining], timeout=0.1)
        await super().shutdown(sockets)
        self._gate.access_log.flush()
        self._service.close()

    async def _start_service(self) -> None:
        try:
            await self._service.start()
        except Exception:
            log_fault("warm-up failed")
            self.has_failed = self.should_exit = True
        gc.freeze()  # numba's objects would make each full collection a long pause


def serve(host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve until SIGTERM or SIGINT. The settings come from the environment."""
    settings = Settings.from_environment()
    check_listening(host, settings)
    configure_logs(settings.log_level)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # uvicorn raises the signal again once it has stopped, which must not wait for a compilation.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = _Server(host, port, Service(settings))
    server.run()
    if server.has_failed:
        raise SystemExit(1)
