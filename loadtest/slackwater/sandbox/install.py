"""Slackwater itself in a sandbox: its cluster objects, and its services as processes."""

import asyncio
import sys
from collections.abc import Mapping
from functools import partial

import yaml

from slackwater.kube.client import Kube, path_of
from slackwater.kube.paths import POLICIES
from slackwater.model.schema import Json
from slackwater.runtime.files import bundled
from slackwater.sandbox.network import LOOPBACK, answers
from slackwater.sandbox.processes import Program
from slackwater.sandbox.servers import Servers

CENTRAL_SERVICES = ("history", "forecaster", "scheduler", "descheduler", "admission", "api")


async def apply(kube: Kube, manifest: Json) -> Json:
    version, kind, metadata = manifest["apiVersion"], manifest["kind"].lower(), manifest["metadata"]
    plural = kind.removesuffix("y") + "ies" if kind.endswith("y") else kind + ("es" if kind.endswith("s") else "s")
    collection = f"/{'apis' if '/' in version else 'api'}/{version}/{plural}"
    return await kube.apply(path_of(collection, metadata.get("namespace"), metadata["name"]), manifest)


async def install_objects(kube: Kube, servers: Servers) -> None:
    """The manifests as shipped, but for the webhook's address."""
    for folder in ("crds", "vendor-crds", "base"):
        for file in sorted((bundled("deploy") / folder).glob("*.yaml")):
            for manifest in yaml.safe_load_all(file.read_text()):
                for webhook in manifest.get("webhooks", ()):
                    path = webhook["clientConfig"]["service"]["path"]
                    webhook["clientConfig"] = {"url": f"https://{LOOPBACK}:{servers.site.port('webhook')}{path}"}
                await apply(kube, manifest)
    while await kube.find(POLICIES) is None:
        await asyncio.sleep(0.1)


def api_url(servers: Servers) -> str:
    return f"http://{LOOPBACK}:{servers.site.port('api')}"


def health_url(servers: Servers, name: str) -> str:
    return f"http://{LOOPBACK}:{servers.site.port(f'{name}-health')}"


def service(servers: Servers, name: str, settings: Mapping[str, object] | None = None) -> Program:
    """Settings go by environment, because any user of the machine can read a command line."""
    site = servers.site
    values = {
        "kubeconfig": servers.control_plane.kubeconfig,
        "nats_url": servers.nats_url,
        "postgres_dsn": servers.postgres_dsn,
        "health_port": site.port(f"{name}-health"),
        "webhook_port": site.port("webhook"),
        "api_port": site.port("api"),
        "api_token": site.secret("api"),
        **(settings or {}),
    }
    return Program(
        name,
        [sys.executable, "-m", "slackwater.cli", "run", name],
        partial(answers, f"{health_url(servers, name)}/readyz"),
        {f"SLACKWATER_{key.upper()}": str(value) for key, value in values.items()},
    )
