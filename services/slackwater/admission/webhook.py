"""Answers the API server's AdmissionReviews. It never refuses a pod."""

import base64
import json
import logging

from aiohttp import web

from slackwater.admission.fallback import Fallback
from slackwater.admission.review import Changes, Circumstances, review
from slackwater.kube.client import Kube, KubeError, path_of
from slackwater.kube.nodes import parse_namespace
from slackwater.kube.paths import NAMESPACES, PRIORITY_CLASSES
from slackwater.kube.view import View
from slackwater.model.errors import describe
from slackwater.model.names import BATCH_PRIORITY_CLASS
from slackwater.model.schema import Json, Manifest

log = logging.getLogger(__name__)

_LARGEST_REVIEW_BYTES = 8 * 2**20


class _Request(Manifest):
    uid: str
    namespace: str
    object: Json


class _Review(Manifest):
    request: _Request


class Webhook:
    def __init__(self, kube: Kube, view: View, fallback: Fallback, own_namespace: str) -> None:
        self._kube = kube
        self._view = view
        self._fallback = fallback
        self._system_namespaces = ("kube-system", own_namespace)
        self._policies = view.follow_policies()
        self._namespaces = view.follow_namespaces()
        self._is_default_class = view.follow(PRIORITY_CLASSES, lambda item: bool(item.get("globalDefault")))

    def app(self) -> web.Application:
        app = web.Application(client_max_size=_LARGEST_REVIEW_BYTES)
        app.add_routes([web.post("/pods", self._answer)])
        return app

    async def _answer(self, http: web.Request) -> web.Response:
        try:
            request = _Review.model_validate_json(await http.read()).request
        except ValueError as error:
            raise web.HTTPBadRequest(text=f"not an AdmissionReview: {describe(error)}") from error
        try:
            changes = review(request.object, await self._circumstances(request.namespace))
        except (ValueError, KubeError) as error:
            cause = describe(error) if isinstance(error, ValueError) else str(error)
            log.warning("left a pod in %s unchanged: %s", request.namespace, cause)
            changes = Changes(warnings=[f"Slackwater left this pod unchanged: {cause}"])
        response: Json = {"uid": request.uid, "allowed": True, "warnings": changes.warnings}
        if changes.patch:
            response |= {
                "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(changes.patch).encode()).decode(),
            }
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    async def _circumstances(self, name: str) -> Circumstances:
        if self._view.problem() or not self._policies.enforces_anywhere():
            return Circumstances(enforcing=False)
        # A namespace and its first pod are often applied together, ahead of the watch.
        namespace = self._namespaces.items.get(name) or parse_namespace(
            await self._kube.get(path_of(NAMESPACES, name=name))
        )
        classes = self._is_default_class.items
        return Circumstances(
            enforcing=True,
            is_system_namespace=name in self._system_namespaces,
            is_selected_namespace=self._policies.routes(namespace.labels),
            scheduler_is_live=self._fallback.scheduler_is_live(),
            has_batch_priority_class=BATCH_PRIORITY_CLASS in classes,
            default_priority_class=next((each for each, is_default in classes.items() if is_default), ""),
        )
