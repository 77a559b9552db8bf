"""Times settle beside its peers with the stock AWS provider, on a moto that a proxy puts far away.

Usage: far.py SETTLE [WORKLOAD...]. SETTLE_PEERS is where the peers are, and PEERS_RUN names those to run.
"""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

PEERS = Path(os.environ["SETTLE_PEERS"])
PEERS_RUN = [name for name in os.environ.get("PEERS_RUN", "tofu,terraform").split(",") if name]
DISTANCE = 0.15
APPLY = ("apply", "-auto-approve")
STEPS = {"apply": APPLY, "no-op plan": ("plan", "-detailed-exitcode"), "destroy": ("destroy", "-auto-approve")}
REFUSAL = b'{"__type": "ThrottlingException", "message": "Rate exceeded"}'


@dataclass
class Limit:
    """Counts the calls of the last second, or else has a bucket of a second's calls."""

    rate: int
    has_window: bool
    returns: deque[float] = field(default_factory=deque)

    def admits(self) -> bool:
        now = time.monotonic()
        while self.returns and self.returns[0] <= now:
            self.returns.popleft()
        if len(self.returns) >= self.rate:
            return False
        refilled = (self.returns[-1] if self.returns else now) + 1 / self.rate
        self.returns.append(now + 1 if self.has_window else refilled)
        return True


@dataclass
class Proxy:
    upstream: int
    delay: float
    limit: Limit | None = None
    calls: int = 0
    throttled: int = 0
    # If set, the proxy answers for the journal itself, after this long.
    journal_delay: float | None = None

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                lines = (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")
                sizes = [int(line.split(b":")[1]) for line in lines if line.lower().startswith(b"content-length:")]
                writer.write(await self.answer(b"\r\n".join(lines) + await reader.readexactly(sum(sizes))))

    async def answer(self, request: bytes) -> bytes:
        self.calls += 1
        line = request.partition(b"\r\n")[0]
        if self.journal_delay is not None and (b".settle-journal/" in line or b"?delete" in line):
            await asyncio.sleep(self.journal_delay)
            return b"HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n<DeleteResult/>"
        # The provider's one call to learn who it is has another service's limit.
        is_throttled = self.limit and b"GetCallerIdentity" not in request and not self.limit.admits()
        await asyncio.sleep(self.delay)
        if is_throttled:
            self.throttled += 1
            return b"HTTP/1.1 400 Bad Request\r\nContent-Length: %d\r\n\r\n%s" % (len(REFUSAL), REFUSAL)
        reader, writer = await asyncio.open_connection("127.0.0.1", self.upstream)
        with contextlib.closing(writer):
            writer.write(request)
            # moto ends each connection after one reply, which a cloud would not.
            return (await reader.read()).replace(b"Connection: close\r\n", b"", 1)

    def start(self) -> str:
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1024))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


@dataclass
class Site:
    """A directory, and a cloud of its own."""

    root: Path
    proxy: Proxy
    url: str

    def run(self, engine: str, *args: str) -> float:
        environment = {
            "HOME": str(self.root),
            "PATH": os.environ["PATH"],
            "CHECKPOINT_DISABLE": "1",
            "TF_LOG_SDK": "off",
            "TF_LOG_PROVIDER_AWS": "off",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.url,
        }
        began = time.monotonic()
        subprocess.run([engine, *args], cwd=self.root, env=environment, stdout=subprocess.DEVNULL, check=True)
        return time.monotonic() - began

    def use(self, engine: str, text: str) -> None:
        """Leaves any state in place, and fills settle's cache of schemas."""
        (self.root / "main.tf").write_text(text)
        (self.root / ".terraform.lock.hcl").unlink(missing_ok=True)
        self.run(engine, "init", f"-plugin-dir={PEERS / 'mirror'}")
        self.run(engine, "validate")

    def prepare(self, settle: str, text: str) -> None:
        """Makes the objects from nearby."""
        self.use(settle, text)
        self.proxy.delay = 0
        self.run(settle, *APPLY)
        self.proxy.delay = DISTANCE


@contextlib.contextmanager
def site() -> Iterator[Site]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(PEERS / "python/bin/moto_server"), "-H", "127.0.0.1", "-p", str(port)]
    quiet, environment = subprocess.DEVNULL, {**os.environ, "AWS_EC2_METADATA_DISABLED": "true"}
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env=environment) as moto:
        try:
            while moto.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            proxy = Proxy(port, DISTANCE)
            with tempfile.TemporaryDirectory() as root:
                yield Site(Path(root), proxy, proxy.start())
        finally:
            moto.kill()


def peers() -> list[str]:
    return [str(PEERS / "env/bin" / name) for name in PEERS_RUN]


def groups(count: int) -> str:
    return f"""
variable "days" {{ default = 7 }}
resource "aws_cloudwatch_log_group" "a" {{
  count             = {count}
  name              = "group-${{count.index}}-of-ours"
  retention_in_days = count.index == 0 ? var.days : null
}}
"""


def race(settle: str, name: str, text: str) -> None:
    runs = []
    for engine in [settle, *peers()]:
        with site() as here:
            here.use(engine, text)
            runs.append([here.run(engine, *args) for args in STEPS.values()])
    for step, (own, *theirs) in zip(STEPS, zip(*runs, strict=True), strict=True):
        cells = [f"{seconds:.2f} s" for seconds in (own, *theirs)] + [f"{min(theirs, default=own) / own:.1f}x"]
        print(f"| `{name}` | {step} | {' | '.join(cells)} |", flush=True)


def throttled(settle: str) -> None:
    with site() as here:
        here.prepare(settle, groups(300))
        for engine in [settle, *peers()[:1]]:
            here.use(engine, groups(300))
            for has_window in (False, True):
                proxy = here.proxy
                proxy.limit, proxy.calls, proxy.throttled = Limit(20, has_window), 0, 0
                seconds = here.run(engine, "plan")
                ratio = seconds / ((proxy.calls - proxy.throttled) / 20)
                kind, share = "window" if has_window else "bucket", proxy.throttled / proxy.calls
                print(f"| {Path(engine).name} | {kind} | {seconds:.1f} s | {ratio:.2f} | {share:.1%} |", flush=True)


def minimal(settle: str) -> None:
    with site() as here:
        here.prepare(settle, groups(2000))
        for engine, *flags in [[settle, "-minimal-refresh"], [settle], *([peer] for peer in peers())]:
            here.use(engine, groups(2000))
            here.proxy.calls = 0
            seconds = here.run(engine, "plan", "-var=days=14", *flags)
            print(
                f"| {' '.join([Path(engine).name, *flags])} | {seconds:.2f} s | {here.proxy.calls} calls |", flush=True
            )


def journal(settle: str) -> None:
    """The same creates with a bucket that is 50 ms away, and a journal that costs nothing or is as far."""
    journals = {"answered at once": 0, "answered after 50 ms": 0.05, "stored by moto after 50 ms": None}
    for name, delay in [*journals.items()] * 3:
        with site() as here, site() as store:
            store.proxy.delay, store.proxy.journal_delay = 0.05, delay
            request = urllib.request.Request(f"{store.url}/states", method="PUT")
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
            backend = f"""
terraform {{
  backend "s3" {{
    bucket         = "states"
    key            = "state"
    use_lockfile   = true
    use_path_style = true
    endpoints      = {{ s3 = "{store.url}" }}
  }}
}}
"""
            here.use(settle, groups(1000) + backend)
            store.proxy.calls = 0
            seconds = here.run(settle, *APPLY)
            print(f"| {name} | {seconds:.2f} s | {store.proxy.calls} requests |", flush=True)


WORKLOADS: dict[str, Callable[[str], None]] = {
    "far": lambda settle: race(settle, "far", groups(300)),
    "stack": lambda settle: race(settle, "stack", (Path(__file__).parent / "stack.tf").read_text()),
    "throttled": throttled,
    "minimal": minimal,
    "journal": journal,
}

if __name__ == "__main__":
    for workload in sys.argv[2:] or WORKLOADS:
        WORKLOADS[workload](os.path.abspath(sys.argv[1]))
