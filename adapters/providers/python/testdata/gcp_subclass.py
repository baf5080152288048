"""A user's subclass of Ray's provider, each of whose methods leaves a mark."""

from typing import Any

from ray.autoscaler._private.gcp.node_provider import GCPNodeProvider


class Provider(GCPNodeProvider):  # type: ignore[misc]
    def create_node(self, base_config: dict[str, Any], tags: dict[str, str], count: int) -> Any:
        return super().create_node(base_config, {**tags, "made-by": "subclass"}, count)

    def non_terminated_nodes(self, tag_filters: dict[str, str]) -> list[str]:
        return [each for each in super().non_terminated_nodes(tag_filters) if not each.startswith("hidden")]

    def node_tags(self, node_id: str) -> dict[str, str]:
        return {**super().node_tags(node_id), "read-by": "subclass"}

    def set_node_tags(self, node_id: str, tags: dict[str, str]) -> None:
        super().set_node_tags(node_id, {**tags, "written-by": "subclass"})

    def terminate_node(self, node_id: str) -> None:
        super().set_node_tags(node_id, {"ended-by": "subclass"})
        super().terminate_node(node_id)
