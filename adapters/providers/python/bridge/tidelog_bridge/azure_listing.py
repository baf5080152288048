"""Lists the cluster's VMs."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from tidelog_bridge.azure_arm import NICS, VMS, Arm, Deadline, Json, dig, is_passing
from tidelog_bridge.azure_power import Power, View
from tidelog_bridge.driver import CLUSTER_TAG, STATUS_TAG
from tidelog_bridge.protocol import Failure, Node, Refusal, State

# Azure tells only when a VM was made, so a restart notes its time here, in milliseconds.
STARTED_TAG = "tidelog-started-ms"

_LISTING_S = 35
_READERS = 8
_NICS_READ_SINGLY = 10
_LISTINGS_OF_AN_EVICTION = 3
_STILL_BILLED = Failure("StoppedButBilled", "the VM was shut down but not deallocated, so Azure still bills it")


@dataclass
class _Change:
    """A call for a VM, which listings may not show yet, or which may fail after it was accepted."""

    kind: Literal["start", "stop", "delete"]
    operation: str = ""
    is_over: bool = False
    failure: Failure | None = None


class Listing:
    def __init__(self, arm: Arm, cluster: str) -> None:
        self._arm = arm
        self._cluster = cluster
        self._readers = ThreadPoolExecutor(_READERS)
        self._power = Power(arm, self._readers)
        self._changing = threading.Lock()
        self._changes: dict[str, _Change] = {}
        self._addresses: dict[str, str] = {}
        self._nodes: dict[str, Node] = {}
        self._evicted: dict[str, tuple[Node, int]] = {}
        self.vms: dict[str, Json] = {}

    def nodes(self) -> list[Node]:
        deadline = Deadline(_LISTING_S)
        earlier_changes = dict(self._changes)
        for name, change in earlier_changes.items():
            if change.kind == "start" and change.is_over:
                self._drop_change(name, change)
        listed = self._arm.every(VMS, deadline)
        vms = {vm["name"]: vm for vm in listed if dig(vm, "tags", CLUSTER_TAG) == self._cluster}
        self._follow_changes(vms, deadline)
        made = {name: vm for name, vm in vms.items() if _provisioning(vm) not in ("Creating", "Deleting")}
        errors = self._power.refresh(made, deadline)
        for name, failure in errors.items():
            is_general = failure.unanswered or failure.status in (401, 403, 429)
            if is_general and name not in self._nodes and not self._power.of(name):
                # A guess could count a stopped VM as a worker. What has been read is kept for the next listing.
                raise Refusal(failure)
        self._read_addresses(made, deadline)

        missing = {name for name, failure in errors.items() if failure.status == 404 and name in self._nodes}
        nodes = {name: self._node(vm, name in missing) for name, vm in vms.items()}
        evicted = self._note_evictions(nodes)
        for name in earlier_changes.keys() - vms.keys():
            self._drop_change(name, earlier_changes[name])
        self.vms, self._nodes = vms, nodes
        return [dataclasses.replace(each) for each in [*nodes.values(), *evicted]]

    def ending(self, name: str, kind: Literal["stop", "delete"], operation: str) -> None:
        with self._changing:
            self._changes[name] = _Change(kind, operation, is_over=not operation)

    @contextlib.contextmanager
    def starting(self, name: str) -> Iterator[None]:
        change = _Change("start")
        with self._changing:
            self._changes[name] = change
        try:
            yield
        finally:
            change.is_over = True

    def _drop_change(self, name: str, change: _Change) -> None:
        """Another thread may have made a newer change, which stays."""
        with self._changing:
            if self._changes.get(name) is change:
                del self._changes[name]
        self._power.forget(name)

    def _follow_changes(self, vms: dict[str, Json], deadline: Deadline) -> None:
        """The operation is asked only when the VM does not show that it is still under way."""

        def follow(name: str, change: _Change) -> None:
            if not change.is_over and _provisioning(vms[name]) not in ("Deleting", "Updating"):
                outcome = self._poll(change, deadline)
                change.failure = outcome if isinstance(outcome, Failure) else None
                change.is_over = bool(outcome)
            if change.is_over and change.kind == "stop" and not change.failure:
                self._drop_change(name, change)

        endings = {name: each for name, each in dict(self._changes).items() if name in vms and each.kind != "start"}
        list(self._readers.map(follow, endings, endings.values()))

    def _poll(self, change: _Change, deadline: Deadline) -> Failure | bool:
        try:
            return self._arm.poll(change.operation, deadline, patient=False)
        except Refusal as refusal:
            failure = refusal.failure
            if is_passing(failure):
                return False
            # The VM itself must tell. One that was to be deleted and is still there needs another call.
            return failure if change.kind == "delete" else True

    def _read_addresses(self, vms: dict[str, Json], deadline: Deadline) -> None:
        """A NIC keeps its private address for life, so each is read once."""
        nics = {_nic(vm).lower(): _nic(vm) for vm in vms.values() if _nic(vm)}
        self._addresses = {key: address for key, address in self._addresses.items() if key in nics and address}
        if len(nics.keys() - self._addresses.keys()) > _NICS_READ_SINGLY:
            self._addresses.update((nic["id"].lower(), _address(nic)) for nic in self._arm.every(NICS, deadline))

        def read(key: str) -> None:
            with contextlib.suppress(Refusal):
                self._addresses[key] = _address(self._arm.find(self._arm.url_of(NICS, nics[key]), deadline))

        list(self._readers.map(read, nics.keys() - self._addresses.keys()))

    def _node(self, vm: Json, is_missing: bool) -> Node:
        name, tags = vm["name"], dict(vm["tags"])
        address = self._addresses.get(_nic(vm).lower())
        spot = dig(vm, "properties", "priority") in ("Spot", "Low")
        node = Node(name, "pending", tags, [address] if address else [], spot, started_ms=_started_ms(vm))
        change, view, earlier = self._changes.get(name), self._power.of(name), self._nodes.get(name)
        if is_missing or _provisioning(vm) == "Deleting":
            node.state = "gone"
            node.preempted = _is_evicted(earlier, change)
        elif change and change.failure:
            node.state, node.failure = "failed", change.failure
        elif change:
            # A start that fails leaves the VM stopped, so no launch may count it before then.
            node.state = "stopped" if change.kind == "start" else "gone"
        elif view:
            node.state, node.failure = _state(view, node)
            node.preempted = spot and view.power.startswith("deallocat") and not node.failure
        elif earlier and earlier.state == "gone":
            node.state = "gone"
        return node

    def _note_evictions(self, nodes: dict[str, Node]) -> list[Node]:
        """Under the policy Delete, an evicted VM can vanish between two listings."""
        for name, earlier in self._nodes.items():
            if name not in nodes and earlier.state != "gone" and _is_evicted(earlier, self._changes.get(name)):
                node = dataclasses.replace(earlier, state="gone", preempted=True)
                self._evicted[name] = node, _LISTINGS_OF_AN_EVICTION
        self._evicted = {
            name: (node, left - 1) for name, (node, left) in self._evicted.items() if left and name not in nodes
        }
        return [node for node, _ in self._evicted.values()]


def _state(view: View, node: Node) -> tuple[State, Failure | None]:
    # Any operation that fails marks the VM as failed. One that is set up outlives a failed update or restart.
    is_set_up = dig(node.tags, STATUS_TAG) == "up-to-date"
    was_stopped = view.power == "deallocated" and (is_set_up or dig(node.tags, STARTED_TAG))
    if view.failure and not (was_stopped or view.power == "running" and is_set_up):
        return "failed", view.failure
    if view.power == "deallocating" or view.provisioning == "deleting":
        return "gone", None
    if view.power == "deallocated":
        return "stopped", None
    # A start and a deallocation both pass through this power state.
    if view.power == "stopped" and view.provisioning == "succeeded" and view.is_steady:
        return "failed", _STILL_BILLED
    return ("running" if view.power == "running" and node.addresses else "pending"), None


def _is_evicted(earlier: Node | None, change: _Change | None) -> bool:
    """Azure does not say who deletes a spot VM, so any deletion of a live one but ours counts."""
    if not earlier or not earlier.spot or change:
        return False
    return earlier.preempted or earlier.state in ("pending", "running")


def _provisioning(vm: Json) -> str:
    return dig(vm, "properties", "provisioningState") or ""


def _nic(vm: Json) -> str:
    """The first, as for Ray."""
    return dig(vm, "properties", "networkProfile", "networkInterfaces", 0, "id") or ""


def _address(nic: Json | None) -> str:
    return dig(nic, "properties", "ipConfigurations", 0, "properties", "privateIPAddress") or ""


def _started_ms(vm: Json) -> int:
    restarted = str(vm["tags"].get(STARTED_TAG))
    if restarted.isdecimal():
        return int(restarted)
    try:
        # It is in UTC, with more digits of a second than Python 3.9 reads.
        created = datetime.datetime.fromisoformat(str(dig(vm, "properties", "timeCreated"))[:19] + "+00:00")
    except ValueError:
        return 0
    return int(created.timestamp()) * 1000
