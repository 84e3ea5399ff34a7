"""The webhook's certificate: one for all replicas, in a Secret, and trusted by the webhook's configuration."""

import base64
import logging
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path

from slackwater.kube.client import Kube, KubeError, path_of
from slackwater.kube.paths import MUTATING_WEBHOOKS, SECRETS
from slackwater.model.names import WEBHOOK_CONFIGURATION
from slackwater.model.schema import Json
from slackwater.runtime.certificates import KeyPair
from slackwater.runtime.clock import every

log = logging.getLogger(__name__)

_SECRET = "slackwater-admission"
_HOSTS_ANNOTATION = "slackwater.io/hosts"
_CHECK_SECONDS = 5


class Certificate:
    def __init__(self, kube: Kube, namespace: str, hosts: Sequence[str]) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._kube = kube
        self._namespace = namespace
        self._hosts = sorted(hosts)
        self._loaded: KeyPair | None = None
        self._problem: str | None = "has no certificate yet"

    def problem(self) -> str | None:
        return self._problem

    async def run(self) -> None:
        async for _ in every(_CHECK_SECONDS):
            try:
                pair = await self._shared_pair()
                self._load(pair)
                await self._have_trusted(pair)
            except (KubeError, ssl.SSLError) as error:
                log.warning("cannot bring the certificate in Secret %s up to date: %s", _SECRET, error)
            else:
                self._problem = None

    async def _shared_pair(self) -> KeyPair:
        """Hosts are only ever added, so replicas with different settings do not undo each other."""
        path = path_of(SECRETS, self._namespace, _SECRET)
        secret = await self._kube.find(path)
        metadata: Json = secret["metadata"] if secret else {"name": _SECRET}
        known = set(metadata.get("annotations", {}).get(_HOSTS_ANNOTATION, "").split())
        if secret and known.issuperset(self._hosts):
            return KeyPair(*(base64.b64decode(secret["data"][key]).decode() for key in ("tls.crt", "tls.key")))
        hosts = sorted(known.union(self._hosts))
        pair = KeyPair.generate(hosts)
        body = {
            "metadata": metadata
            | {"annotations": metadata.get("annotations", {}) | {_HOSTS_ANNOTATION: " ".join(hosts)}},
            "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": pair.certificate, "tls.key": pair.key},
        }
        await (self._kube.replace(path, body) if secret else self._kube.create(path_of(SECRETS, self._namespace), body))
        return pair

    def _load(self, pair: KeyPair) -> None:
        if pair != self._loaded:
            with tempfile.TemporaryDirectory() as folder:  # the ssl module reads files only
                file = Path(folder, "pair.pem")
                file.write_text(pair.certificate + pair.key)
                self.tls.load_cert_chain(file)
            self._loaded = pair

    async def _have_trusted(self, pair: KeyPair) -> None:
        path = path_of(MUTATING_WEBHOOKS, name=WEBHOOK_CONFIGURATION)
        configuration = await self._kube.find(path)
        if configuration is None:
            log.warning("no pod comes here: there is no MutatingWebhookConfiguration %s", WEBHOOK_CONFIGURATION)
            return
        bundle = base64.b64encode(pair.certificate.encode()).decode()
        if stale := [
            w["name"] for w in configuration.get("webhooks", ()) if w["clientConfig"].get("caBundle") != bundle
        ]:
            await self._kube.patch(
                path, {"webhooks": [{"name": n, "clientConfig": {"caBundle": bundle}} for n in stale]}
            )
