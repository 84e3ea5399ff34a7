"""All the real servers of a sandbox. Each wants a password, since loopback is open to every user of the machine."""

import asyncio
import contextlib
import json
import shutil
import signal
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from slackwater.runtime.tasks import all_of
from slackwater.sandbox.control_plane import ControlPlane
from slackwater.sandbox.network import LOOPBACK
from slackwater.sandbox.processes import Processes, Program, give_to_unprivileged
from slackwater.sandbox.programs import find_programs
from slackwater.sandbox.site import Site
from slackwater.store.database import StoreError, open_database


class Servers:
    def __init__(self, site: Site, programs: Mapping[str, Path]) -> None:
        self.site = site
        self.processes = Processes(site.folder / "logs")
        self.control_plane = ControlPlane(site, programs)
        self.nats_url = f"nats://slackwater:{site.secret('nats')}@{LOOPBACK}:{site.port('nats')}"
        self.postgres_dsn = (
            f"postgresql://postgres:{site.secret('postgres')}@{LOOPBACK}:{site.port('postgres')}/postgres"
        )
        self.bin_dir = site.folder / "bin"
        self._programs = programs
        self.bin_dir.mkdir(exist_ok=True)
        (self.bin_dir / "kubectl").unlink(missing_ok=True)
        (self.bin_dir / "kubectl").symlink_to(programs["kubectl"])

    async def start(self) -> None:
        """Everything but kube-scheduler, so that pods can first be put where a trace says they ran."""
        await all_of(self.start_control_plane(), self.start_nats(), self.start_postgres())

    async def start_control_plane(self) -> None:
        plane = self.control_plane
        for program in (plane.etcd(), plane.api_server(), plane.controller_manager()):
            await self.processes.start(program)

    async def start_nats(self) -> None:
        config = {
            "listen": f"{LOOPBACK}:{self.site.port('nats')}",
            "authorization": {"user": "slackwater", "password": self.site.secret("nats")},
            # Streams reserve their size limits, which a small disk would otherwise refuse.
            "jetstream": {"store_dir": str(self.site.folder / "nats"), "max_file_store": 2**36},
        }
        file = self.site.write("nats.conf", json.dumps(config, indent=2, ensure_ascii=False))
        await self.processes.start(Program("nats", [self._programs["nats-server"], "-c", file], self._nats_answers))

    async def start_postgres(self) -> None:
        data = self.site.folder / "postgres"
        if not data.exists():
            await self._create_database(data)
        settings = {"listen_addresses": LOOPBACK, "port": self.site.port("postgres"), "unix_socket_directories": ""}
        flags = [f"--{name}={value}" for name, value in (settings | {"synchronous_commit": "off"}).items()]
        program = Program(
            "postgres",
            [self._programs["postgres"], "-D", data, *flags],
            self._postgres_answers,
            stop_signal=signal.SIGINT,
            orphan_signal=signal.SIGQUIT,
            refuses_root=True,
        )
        await self.processes.start(program)

    async def _create_database(self, data: Path) -> None:
        """Under another name, so that an interrupted start leaves no half of one."""
        draft = data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        give_to_unprivileged(draft)
        password = self.site.write("postgres.password", self.site.secret("postgres"))
        flags = ["--username=postgres", "--auth=scram-sha-256", f"--pwfile={password}", "--encoding=UTF8", "--locale=C"]
        command = [str(self._programs["initdb"]), f"--pgdata={draft}", "--no-sync", *flags]
        await self.processes.run_to_end(Program("initdb", command, refuses_root=True))
        draft.rename(data)

    async def _nats_answers(self) -> bool:
        try:
            _, writer = await asyncio.open_connection(LOOPBACK, self.site.port("nats"))
        except OSError:
            return False
        writer.close()
        return True

    async def _postgres_answers(self) -> bool:
        with contextlib.suppress(StoreError):
            async with open_database(self.postgres_dsn) as database, database.session():
                return True
        return False


@contextlib.asynccontextmanager
async def open_servers(site: Site) -> AsyncIterator[Servers]:
    """Starts nothing, but stops on the way out whatever was started."""
    servers = Servers(site, await find_programs())
    try:
        yield servers
    finally:
        await servers.processes.stop_all()
