"""Compute Engine's VMs."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from typing import Any

from ray.autoscaler._private.gcp.node import GCPComputeNode

from tidelog_bridge.driver import CLUSTER_TAG
from tidelog_bridge.gcp_api import Api, Json, milliseconds
from tidelog_bridge.protocol import Node, State

# Any other status, such as PENDING, REPAIRING or a new one, is that of a VM that may yet run.
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "PENDING_STOP": "gone",
    "STOPPING": "gone",
    "SUSPENDING": "gone",
    "DEPROVISIONING": "gone",
    "STOPPED": "stopped",
    "SUSPENDED": "stopped",
    "TERMINATED": "stopped",
}
_IDS_PER_FILTER = 50


class Vms(Api):
    def __init__(self, resource: Any, pause: Callable[[float], None]) -> None:
        super().__init__(resource, pause)
        self._zone = {"project": resource.project_id, "zone": resource.availability_zone}
        self._instances = resource.resource.instances()
        self._operations = resource.resource.zoneOperations()
        # The client would otherwise build all methods and their documentation again for each of Ray's requests.
        resource.resource.instances = lambda: self._instances
        self._verdicts: dict[tuple[str, int], bool] = {}

    def state(self, item: Json) -> State:
        return _STATES.get(item.get("status", ""), "pending")

    def describe(self, items: list[Json]) -> list[Node]:
        preempted = self._preempted([vm for vm in items if _is_spot(vm) and self.state(vm) in ("gone", "stopped")])
        return [self._describe(vm, vm["name"] in preempted) for vm in items]

    def as_rays(self, item: Json) -> Any:
        return GCPComputeNode(item, self.resource)

    def full_id(self, name: str) -> str:
        return name

    def delete(self, node_id: str) -> Json:
        return self._send(self._instances.delete(instance=node_id, **self._zone))

    def stop(self, item: Json) -> Json:
        # The API refuses to stop a VM with Local SSDs unless it is told what becomes of them.
        local = any(disk.get("type") == "SCRATCH" for disk in item.get("disks", []))
        return self._send(self._instances.stop(instance=item["name"], discardLocalSsd=local or None, **self._zone))

    def start(self, item: Json) -> Json:
        method = self._instances.resume if item.get("status") == "SUSPENDED" else self._instances.start
        return self._send(method(instance=item["name"], **self._zone))

    def _items(self) -> Iterator[Json]:
        # A VM with tpu_cores is a host of a TPU, which the other API lists.
        wanted = f"(labels.{CLUSTER_TAG} = {self.resource.cluster_name}) AND (NOT labels.tpu_cores:*)"
        for page in self._pages(self._instances.list, filter=wanted, **self._zone):
            yield from page.get("items", [])

    def _get(self, node_id: str) -> Json:
        return self._send(self._instances.get(instance=node_id, **self._zone))

    def _poll(self, operation: Json) -> Json:
        return self._send(self._operations.get(operation=operation["name"], **self._zone))

    def _describe(self, vm: Json, preempted: bool) -> Node:
        address = (vm.get("networkInterfaces") or [{}])[0].get("networkIP", "")
        return Node(
            id=vm["name"],
            state="failed" if preempted else self.state(vm),
            tags=vm["labels"],
            addresses=[address] if address else [],
            spot=_is_spot(vm),
            preempted=preempted,
            started_ms=_started_ms(vm),
        )

    def _preempted(self, down: list[Json]) -> set[str]:
        """Returns the names of those spot VMs that GCP has stopped. The VM looks the same if anyone else has."""
        runs = {vm["name"]: (vm["id"], _started_ms(vm)) for vm in down}
        verdicts = {run: self._verdicts[run] for run in runs.values() if run in self._verdicts}
        in_doubt = [run for run in runs.values() if run not in verdicts]
        try:
            times = self._preemption_times([vm_id for vm_id, _ in in_doubt])
        except Exception:
            traceback.print_exc()
            # Preemption is by far the likelier cause, and the listing must not fail over this.
            stopped = (vm["name"] for vm in down if self.state(vm) == "stopped")
            return {name for name in stopped if verdicts.get(runs[name], True)}
        verdicts.update({(vm_id, started): times.get(vm_id, -1) >= started for vm_id, started in in_doubt})
        # The record of a preemption can still appear while the VM is on its way down.
        settled = (runs[vm["name"]] for vm in down if self.state(vm) == "stopped" or verdicts[runs[vm["name"]]])
        self._verdicts = {run: verdicts[run] for run in settled}
        return {name for name, run in runs.items() if verdicts[run]}

    def _preemption_times(self, vm_ids: list[str]) -> dict[str, int]:
        times: dict[str, int] = {}
        for first in range(0, len(vm_ids), _IDS_PER_FILTER):
            targets = " OR ".join(f"(targetId = {each})" for each in vm_ids[first : first + _IDS_PER_FILTER])
            wanted = f'(operationType = "compute.instances.preempted") AND ({targets})'
            for page in self._pages(self._operations.list, filter=wanted, **self._zone):
                for each in page.get("items", []):
                    times[each["targetId"]] = max(times.get(each["targetId"], 0), milliseconds(each["insertTime"]))
        return times


def _is_spot(vm: Json) -> bool:
    scheduling = vm.get("scheduling", {})
    return bool(scheduling.get("preemptible")) or scheduling.get("provisioningModel") == "SPOT"


def _started_ms(vm: Json) -> int:
    return milliseconds(vm.get("lastStartTimestamp") or vm.get("creationTimestamp"))
