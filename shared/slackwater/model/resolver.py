"""Which policy holds for a node or a namespace. Every service asks this one resolver."""

import json
from collections.abc import Callable

from slackwater.model.errors import describe
from slackwater.model.names import POLICY_ANNOTATION
from slackwater.model.node import Node
from slackwater.model.policy import NodeOverride, Policy, overlay
from slackwater.model.schema import Json
from slackwater.model.selectors import Labels, LabelSelector

_DEFAULT = Policy()
_EVERY_NODE = LabelSelector()


class Resolver:
    """Holds the last valid form of each policy and node annotation, and tells `report` of invalid ones."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._policies: dict[str, Policy] = {}
        self._ranked: list[Policy] = []
        self._overrides: dict[str, tuple[str, Json]] = {}

    def put(self, name: str, spec: Json) -> None:
        try:
            self._policies[name] = Policy.model_validate(spec)
        except ValueError as error:
            self._refuse(f"ColocationPolicy {name}", error, has_earlier=name in self._policies)
        self._rank()

    def remove(self, name: str) -> None:
        self._policies.pop(name, None)
        self._rank()

    def for_node(self, node: Node) -> Policy:
        """Field by field: the node's annotation, the winning policy, the default."""
        policy = next((each for each in self._ranked if each.node_selector.matches(node.labels)), _DEFAULT)
        override = self._override(node)
        return Policy.model_validate(overlay(policy.model_dump(), override)) if override else policy

    def enforces_anywhere(self) -> bool:
        return bool(self._enforcing())

    def routes(self, namespace_labels: Labels) -> bool:
        """Whether all the pods of such a namespace go to our scheduler."""
        return any(policy.selects_namespace(namespace_labels) for policy in self._enforcing())

    def _enforcing(self) -> list[Policy]:
        """The policies in mode `enforce`, less those that a higher one hides on every node."""
        visible: list[Policy] = []
        for policy in self._ranked:
            if not any(higher.node_selector in (_EVERY_NODE, policy.node_selector) for higher in visible):
                visible.append(policy)
        return [policy for policy in visible if policy.enforcing]

    def _rank(self) -> None:
        names = sorted(self._policies, key=lambda name: (-self._policies[name].precedence, name))
        self._ranked = [self._policies[name] for name in names]

    def _override(self, node: Node) -> Json:
        if node.policy_override is None:
            self._overrides.pop(node.name, None)
            return {}
        seen, valid = self._overrides.get(node.name, (None, {}))
        if seen != node.policy_override:
            try:
                NodeOverride.model_validate_json(node.policy_override)
                valid = json.loads(node.policy_override)
            except ValueError as error:
                self._refuse(f"annotation {POLICY_ANNOTATION} of node {node.name}", error, has_earlier=bool(valid))
            self._overrides[node.name] = (node.policy_override, valid)
        return valid

    def _refuse(self, what: str, error: ValueError, *, has_earlier: bool) -> None:
        outcome = "its last valid form stays in force" if has_earlier else "it has no effect"
        self._report(f"{what} is invalid, so {outcome}: {describe(error)}")
