"""Serves moto on a loopback port, notes the writes that it accepts, and refuses one of them.

Invariant: there are no threads, so a fork of this process is a snapshot of the cloud.
"""

import contextlib
import io
import subprocess
import time
import traceback
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from botocore.exceptions import DataNotFoundError
from moto.backends import list_of_moto_modules
from moto.core.utils import get_service_model
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response

from . import calls, lag

# Far more than any apply takes, even on a busy machine. It ends a provider that waits for what moto never does.
COMMAND_SECONDS = 150

MOTO = DomainDispatcherApplication(create_backend_app)


@dataclass(frozen=True)
class Write:
    """The `nth` call of one operation in an apply, counted from 1."""

    name: str
    nth: int

    def __str__(self) -> str:
        return self.name if self.nth == 1 else f"{self.name}#{self.nth}"


@dataclass(frozen=True)
class ReadAfter:
    """The first read that follows an accepted write."""

    write: Write

    def __str__(self) -> str:
        return f"the read after {self.write}"


Fault = Write | ReadAfter


class Handler(WSGIRequestHandler):
    def get_environ(self) -> WSGIEnvironment:
        # moto puts the host into queue URLs, which must not differ with the port.
        return {**super().get_environ(), "RAW_URI": self.path, "HTTP_HOST": "127.0.0.1"}

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


class Cloud(WSGIServer):
    request_queue_size = 128
    timeout = 0.02

    def __init__(self, refuse: Fault | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.set_app(self.answer)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refuse = refuse
        self.struck = False
        self.sent: Counter[str] = Counter()
        # The writes that a read came after.
        self.read_back: list[Write] = []
        self.accepted: list[tuple[Write, calls.Call]] = []
        # Requests that the sweep or moto could not serve.
        self.failures: list[str] = []

    def __enter__(self) -> Self:
        return self

    def serve_until_exit(self, process: subprocess.Popen[bytes]) -> int:
        deadline = time.monotonic() + COMMAND_SECONDS
        while process.poll() is None:
            if time.monotonic() > deadline:
                process.kill()
                process.wait()
                raise TimeoutError(f"{process.args!r} ran for {COMMAND_SECONDS} s; {self.failures[-1:]}")
            self.handle_request()
        return process.returncode

    def answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            response = self.respond(environ)
        except Exception:  # moto raises whatever it likes for a call that it lacks.
            self.failures.append(traceback.format_exc(limit=-1))
            response = Response(status=501)
        return response(environ, start_response)

    def respond(self, environ: WSGIEnvironment) -> Response:
        request = Request(environ, populate_request=False)
        body = request.get_data()
        environ["wsgi.input"] = io.BytesIO(body)
        call = calls.identify(request, body)

        self.sent[call.name] += 1
        write = Write(call.name, self.sent[call.name])
        if self.strikes(write, call):
            self.struck = True
            return lag.refusal(call)

        response = Response.from_app(MOTO, environ, buffered=True)
        if call.is_write and response.status_code < 300:
            self.accepted.append((write, call))
        if not call.is_write and self.accepted and self.accepted[-1][0] not in self.read_back:
            self.read_back.append(self.accepted[-1][0])
        return response

    def strikes(self, write: Write, call: calls.Call) -> bool:
        if call.is_write or self.struck:
            return write == self.refuse
        return any(ReadAfter(accepted) == self.refuse for accepted, _ in self.accepted)

    def services(self) -> set[str]:
        """Those used so far, by moto's names and by their own."""
        return {*MOTO.app_instances, *(name.partition(":")[0] for name in self.sent)}


def load_services(services: Iterable[str]) -> None:
    """Loads what would be loaded on first use, so that each fork need not."""
    for service in services:
        if service in list_of_moto_modules() and service not in MOTO.app_instances:
            MOTO.app_instances[service] = create_backend_app(service)
        with contextlib.suppress(DataNotFoundError):
            get_service_model(service)
