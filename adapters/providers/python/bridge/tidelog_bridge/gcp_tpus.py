"""TPUs, each of which is one node with one or more hosts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ray.autoscaler._private.gcp.node import GCPTPUNode

from tidelog_bridge import gcp_errors
from tidelog_bridge.gcp_api import Api, Json, milliseconds
from tidelog_bridge.protocol import Failure, Node, Refusal, State

# Any other state, such as REPAIRING or a new one, is that of a TPU that may yet run.
_STATES: dict[str, State] = {
    "READY": "running",
    "STOPPING": "gone",
    "DELETING": "gone",
    "STOPPED": "stopped",
    # These two cannot be started again, and hold quota until they are deleted.
    "PREEMPTED": "failed",
    "TERMINATED": "failed",
}


class Tpus(Api):
    def __init__(self, resource: Any, pause: Callable[[float], None]) -> None:
        super().__init__(resource, pause)
        self._locations = resource.resource.projects().locations()
        self._nodes = self._locations.nodes()
        self._operations = self._locations.operations()

    def state(self, item: Json) -> State:
        return _STATES.get(item.get("state", ""), "pending")

    def describe(self, items: list[Json]) -> list[Node]:
        return [self._describe(tpu) for tpu in items]

    def as_rays(self, item: Json) -> Any:
        return GCPTPUNode(item, self.resource)

    def full_id(self, name: str) -> str:
        return name if "/" in name else f"{self.resource.path}/nodes/{name}"

    def delete(self, node_id: str) -> Json:
        request = self._get(node_id).get("queuedResource")
        if request and self._is_for_one_node(request):
            # Deleting only the node would leave the request behind, where it goes on using quota.
            return self._send(self._locations.queuedResources().delete(name=request, force=True))
        return self._send(self._nodes.delete(name=node_id))

    def stop(self, item: Json) -> Json:
        if len(item.get("networkEndpoints", [])) > 1 or item.get("queuedResource"):
            return self.delete(item["name"])
        return self._send(self._nodes.stop(name=item["name"]))

    def start(self, item: Json) -> Json:
        return self._send(self._nodes.start(name=item["name"]))

    def _items(self) -> Iterator[Json]:
        for page in self._pages(self._nodes.list, parent=self.resource.path):
            if page.get("unreachable"):
                raise Refusal(Failure("UNAVAILABLE", f"the TPU API cannot reach {', '.join(page['unreachable'])}", 503))
            yield from page.get("nodes", [])

    def _get(self, node_id: str) -> Json:
        return self._send(self._nodes.get(name=node_id))

    def _poll(self, operation: Json) -> Json:
        return self._send(self._operations.get(name=operation["name"]))

    def _is_for_one_node(self, request: str) -> bool:
        """Deleting a request by force deletes all of its nodes, which may be busy or another cluster's."""
        try:
            specs = self._send(self._locations.queuedResources().get(name=request)).get("tpu", {}).get("nodeSpec", [])
        except Exception as error:
            if gcp_errors.is_missing(error):
                return False
            raise
        return len(specs) == 1 and not specs[0].keys() & {"multisliceParams", "multiNodeParams"}

    def _describe(self, tpu: Json) -> Node:
        addresses = [each.get("ipAddress", "") for each in tpu.get("networkEndpoints", [])]
        node = Node(
            id=tpu["name"],
            state=self.state(tpu),
            tags=tpu["labels"],
            addresses=addresses,
            spot=_is_spot(tpu),
            preempted=tpu.get("state") == "PREEMPTED",
            started_ms=milliseconds(tpu.get("createTime")),
        )
        if node.state == "running" and not (addresses and all(addresses)):
            node.state = "pending"
        if tpu.get("state") == "TERMINATED":
            node.failure = Failure("TERMINATED", tpu.get("healthDescription") or "GCP has ended the TPU")
        return node


def _is_spot(tpu: Json) -> bool:
    scheduling = tpu.get("schedulingConfig", {})
    return any(map(scheduling.get, ("preemptible", "spot"))) or scheduling.get("provisioningModel") == "SPOT"
