"""Times the calls of one round of Ray's first autoscaler: `listing.py CONFIG`. Also a provider that only lists."""

import sys
import time
from typing import Any

import yaml  # type: ignore[import-untyped]
from ray.autoscaler._private.providers import _get_node_provider


class InMemory:
    def __init__(self, section: dict[str, Any], cluster: str) -> None:
        self.ids = [f"worker-{number}" for number in range(section["nodes"])]

    def non_terminated_nodes(self, filters: dict[str, str]) -> list[str]:
        return self.ids

    def node_tags(self, node_id: str) -> dict[str, str]:
        return {"ray-node-type": "worker", "ray-user-node-type": "small", "ray-node-status": "up-to-date"}

    def internal_ip(self, node_id: str) -> str:
        return "10.0.0.1"


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        config = yaml.safe_load(file)
    provider = _get_node_provider(config["provider"], config["cluster_name"])
    began = time.monotonic()
    nodes = [(provider.node_tags(each), provider.internal_ip(each)) for each in provider.non_terminated_nodes({})]
    print(f"RESULT {(time.monotonic() - began) * 1000:.1f} ms for {len(nodes)} nodes")
