"""Ray's AzureNodeProvider, and subclasses of it."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from azure.core.exceptions import HttpResponseError
from ray.autoscaler._private._azure.node_provider import AzureNodeProvider

from tidelog_bridge import azure_errors
from tidelog_bridge.azure_arm import NICS, PUBLIC_IPS, VMS, Arm, Deadline, Json, dig
from tidelog_bridge.azure_launch import Finished, Launcher, Overlay
from tidelog_bridge.azure_leftovers import Leftovers
from tidelog_bridge.azure_listing import STARTED_TAG, Listing
from tidelog_bridge.azure_names import Names
from tidelog_bridge.driver import CLUSTER_TAG, KIND_TAG, Driver
from tidelog_bridge.protocol import Failure, Node, Order, Refusal

# A template may have 800 resources, and Ray's has four for each VM.
_BATCH = 50
# A deployment makes addresses and NICs before the VMs, and goes on if this process ends.
_LISTING_LAG_S = 120
_TERMINATORS = 8
_CALL_S = 60
# Once a VM has had its burst of 12 updates, Compute allows it 4 a minute.
_UPDATE_S = 240
_START_S = 900
_RAY_STATUSES = {"running": "running", "stopped": "deallocated", "gone": "deallocating"}


class _Call(threading.local):
    """What the driver is doing on this thread, for the methods that the provider calls back."""

    is_listing = False
    is_stop = False
    made: list[str] | None = None


class _Mended(AzureNodeProvider):  # type: ignore[misc]
    """Sits between Ray's class and a user's subclass, so the subclass's methods still run and super() reaches these."""

    tidelog: AzureDriver

    @property
    def cache_stopped_nodes(self) -> bool:
        """The daemon chooses for each VM whether it is kept, and which are started again."""
        return self.tidelog.call.is_stop

    @cache_stopped_nodes.setter
    def cache_stopped_nodes(self, _: bool) -> None:
        pass

    def terminate_node(self, node_id: str) -> None:
        self.tidelog.end(node_id)

    def set_node_tags(self, node_id: str, tags: dict[str, str]) -> None:
        self.tidelog.write_tags(node_id, tags)

    def external_ip(self, node_id: str) -> str | None:
        return self.tidelog.public_address(node_id)

    def _get_zones_for_vm_size(self, vm_size: str, location: str) -> list[str]:
        return self.tidelog.launcher.zones(vm_size, location)

    def _get_filtered_nodes(self, tag_filters: dict[str, str]) -> Any:
        # Only Ray's own listing has the SDK's models to give to that method.
        if type(self)._extract_metadata is not AzureNodeProvider._extract_metadata or not self.tidelog.is_built:
            return super()._get_filtered_nodes(tag_filters)
        if not self.tidelog.call.is_listing:
            self.tidelog.refresh()
        return {name: each for name, each in self.cached_nodes.items() if tag_filters.items() <= each["tags"].items()}


class AzureDriver(Driver):
    def __init__(self, provider_class: Any, section: dict[str, Any], cluster: str, warn: Callable[[str], None]) -> None:
        self.call = _Call()
        self.is_built = False
        self._refreshing = threading.Lock()
        # A subclass may pass a stop on to another thread.
        self._stopping: set[str] = set()
        self._is_subclass = provider_class is not AzureNodeProvider
        bases = (provider_class, _Mended) if self._is_subclass else (_Mended,)
        members = {"tidelog": self, "__module__": provider_class.__module__}
        super().__init__(type(provider_class.__name__, bases, members), section, cluster, warn)
        caches = bool(section.get("cache_stopped_nodes", True))
        self.traits = dataclasses.replace(
            self.traits, batch=_BATCH, keeps_tags=True, listing_lag_s=_LISTING_LAG_S, stops=True, caches=caches
        )
        self._arm = Arm(self.provider.compute_client, section["resource_group"])
        names = Names(cluster, str(section.get("unique_id", "")))
        self._listing = Listing(self._arm, cluster)
        self._leftovers = Leftovers(self._arm, names, cluster, warn)
        self.launcher = Launcher(self._arm, names, self._leftovers)

        client = self.provider.resource_client
        self._deployments = getattr(client, "deployments", None)
        deployments = Overlay(self._deployments, create_or_update=self._deploy, begin_create_or_update=self._deploy)
        self.provider.resource_client = Overlay(client, deployments=deployments)
        self.is_built = True

    def nodes(self) -> list[Node]:
        nodes = self.refresh()
        vms = self._listing.vms
        self._leftovers.after_listing({name: vm for name, vm in vms.items() if vm["tags"].get(KIND_TAG) == "worker"})
        self.call.is_listing = True
        try:
            return self._ask_subclass(nodes) if self._is_subclass else nodes
        finally:
            self.call.is_listing = False

    def create(self, order: Order) -> list[str]:
        """Is not limited to two at once like the base class's, as a deployment holds its thread for minutes."""
        self.call.made = []
        try:
            with self._change():
                self.provider.create_node_with_resources_and_labels(
                    order.node_config, order.tags, order.count, order.resources, order.labels
                )
        except KeyError as error:
            if self._is_subclass:
                raise
            raise Refusal(Failure("MissingKey", f"Ray's provider needs the key {error} in the cluster file")) from error
        return self.call.made

    def terminate(self, ids: list[str]) -> None:
        if self._is_subclass and self._overrides("terminate_nodes"):
            super().terminate(ids)
            return
        # A refusal for one VM must not spare the others.
        with self._change(), ThreadPoolExecutor(_TERMINATORS) as pool:
            for call in [pool.submit(self.provider.terminate_node, each) for each in ids]:
                call.result()

    def terminate_unlisted(self, node_id: str) -> None:
        if dig(self._find(node_id), "tags", CLUSTER_TAG) == self.cluster:
            self.terminate([node_id])

    def stop(self, node_id: str) -> None:
        self.call.is_stop = True
        self._stopping.add(node_id)
        try:
            with self._change():
                self.provider.terminate_nodes([node_id])
        finally:
            self.call.is_stop = False
            self._stopping.discard(node_id)

    def restart(self, node_id: str, tags: dict[str, str]) -> None:
        with self._listing.starting(node_id):
            self.set_tags(node_id, {**tags, STARTED_TAG: str(int(time.time() * 1000))})
            accepted = self._arm.call("POST", self._arm.url(VMS, node_id, "start"), Deadline(_UPDATE_S))
            self._arm.finish(accepted, Deadline(_START_S))

    def explain(self, error: BaseException) -> Failure:
        failure = super().explain(error)
        if isinstance(error, HttpResponseError) and error.response is not None:
            # A subclass has called the SDK itself. A failed operation comes with the status 200.
            with contextlib.suppress(Exception):
                return azure_errors.of_reply(failure.status, error.response.text())
        return dataclasses.replace(failure, message=azure_errors.without_tracking(failure.message))

    def refresh(self) -> list[Node]:
        """A subclass may list from any thread."""
        with self._refreshing:
            nodes = self._listing.nodes()
            self.provider.cached_nodes = {node.id: _as_ray_caches(node) for node in nodes}
        return nodes

    def end(self, name: str) -> None:
        is_stop = name in self._stopping
        try:
            if is_stop:
                accepted = self._arm.call("POST", self._arm.url(VMS, name, "deallocate"), Deadline(_UPDATE_S))
            else:
                vm = self._listing.vms.get(name) or self._find(name)
                if vm:
                    self._leftovers.before_deletion(vm)
                accepted = self._arm.call("DELETE", self._arm.url(VMS, name), Deadline(_UPDATE_S))
        except Refusal as refusal:
            if refusal.failure.status != 404:
                raise
        else:
            self._listing.ending(name, "stop" if is_stop else "delete", accepted.operation)

    def write_tags(self, name: str, tags: dict[str, str]) -> None:
        """An update replaces all tags, so it starts from those that the VM has now, not from a listing's."""
        deadline, url = Deadline(_UPDATE_S), self._arm.url(VMS, name)
        present = self._arm.call("GET", url, deadline).body.get("tags") or {}
        merged = {**present, **tags}
        if merged != present:
            self._arm.finish(self._arm.call("PATCH", url, deadline, {"tags": merged}), deadline)
        cached = self.provider.cached_nodes.get(name)
        if cached:
            cached["tags"] = merged

    def public_address(self, name: str) -> str | None:
        deadline = Deadline(_CALL_S)
        nic_id = dig(self._find(name), "properties", "networkProfile", "networkInterfaces", 0, "id")
        nic = nic_id and self._arm.find(self._arm.url_of(NICS, nic_id), deadline)
        address_id = dig(nic, "properties", "ipConfigurations", 0, "properties", "publicIPAddress", "id")
        address = address_id and self._arm.find(self._arm.url_of(PUBLIC_IPS, address_id), deadline)
        return dig(address, "properties", "ipAddress") or None

    def _find(self, name: str) -> Json | None:
        return self._arm.find(self._arm.url(VMS, name), Deadline(_CALL_S))

    def _deploy(self, resource_group_name: str, deployment_name: str, parameters: Any, **options: Any) -> Any:
        """A deployment that a subclass has put together in another way than Ray goes to the SDK as it is."""
        given = dig(parameters, "properties", "parameters") if isinstance(parameters, dict) else None
        is_rays = dig(given, "vmName", "value") == deployment_name and dig(given, "vmCount", "value")
        if not is_rays or resource_group_name != self.section["resource_group"]:
            assert self._deployments
            return self._deployments.begin_create_or_update(resource_group_name, deployment_name, parameters, **options)
        made = self.launcher.deploy(parameters)
        if self.call.made is not None:
            self.call.made += made
        return Finished()

    def _ask_subclass(self, nodes: list[Node]) -> list[Node]:
        """It may hide nodes, or have tags and addresses of its own."""
        shown = set(self._list())
        self._optional("safe_to_scale", True)
        nodes = [each for each in nodes if each.id in shown or each.state in ("stopped", "gone")]
        for node in nodes:
            if node.id in shown:
                node.tags = self._read_tags(node.id) or node.tags
            if node.state == "running":
                try:
                    node.addresses = [self.provider.internal_ip(node.id) or node.addresses[0]]
                except Exception:
                    traceback.print_exc()
        self._optional("post_process", None)
        return nodes


def _as_ray_caches(node: Node) -> Json:
    return {
        "name": node.id,
        "tags": dict(node.tags or {}),
        "status": _RAY_STATUSES.get(node.state, ""),
        "internal_ip": next(iter(node.addresses), None),
    }
