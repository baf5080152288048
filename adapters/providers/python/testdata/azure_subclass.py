"""A user's subclass of Ray's provider, whose overrides each leave a trace."""

from __future__ import annotations

from typing import Any

from ray.autoscaler._private._azure.node_provider import AzureNodeProvider


class Provider(AzureNodeProvider):  # type: ignore[misc]
    def create_node(self, node_config: dict[str, Any], tags: dict[str, str], count: int) -> None:
        before = set(self.non_terminated_nodes({}))
        super().create_node(node_config, tags, count)
        for each in set(self.non_terminated_nodes({})) - before:
            self.set_node_tags(each, {"public": self.external_ip(each)})

    def non_terminated_nodes(self, tag_filters: dict[str, str]) -> list[str]:
        return [each for each in super().non_terminated_nodes(tag_filters) if "hidden" not in self.node_tags(each)]

    def internal_ip(self, node_id: str) -> str:
        return str(super().internal_ip(node_id)).replace("10.221.", "10.99.")

    def set_node_tags(self, node_id: str, tags: dict[str, str]) -> None:
        super().set_node_tags(node_id, {**tags, "written-by": "subclass"})

    def terminate_node(self, node_id: str) -> None:
        self.set_node_tags(node_id, {"ended-by": "subclass"})
        super().terminate_node(node_id)
