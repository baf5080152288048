"""Deletes the NICs, public addresses, disks and deployment records that outlive this cluster's workers.

All that it needs to know is in names and tags, so a later process goes on where an earlier one ended.
"""

from __future__ import annotations

import collections
import contextlib
import threading
import traceback
from collections.abc import Callable, Iterator

from tidelog_bridge import failures
from tidelog_bridge.azure_arm import DEPLOYMENTS, DISKS, FINISHED, NICS, PUBLIC_IPS, TAGS, Arm, Deadline, Json, dig
from tidelog_bridge.azure_names import Names
from tidelog_bridge.protocol import Failure, Refusal

# Marks a part of a worker whose name does not show whose it is. The value is the cluster's name.
_OWNER_TAG = "tidelog-worker-of"
# Sweeps are paced by listings, of which there are usually twelve a minute.
_LISTINGS_WHEN_BUSY = 3
_LISTINGS_WHEN_CLEAN = 60
_CALL_S = 120
# A group holds 800 records. The latest stay, for whoever looks into a failed launch.
_KEPT_RECORDS = 50
_RECORDS_PER_SWEEP = 100
_FAILURES_BEFORE_WARNING = 4
# Azure holds a NIC for 180 s after its VM has failed. This many sweeps take about ten minutes.
_RESERVED_FAILURES_BEFORE_WARNING = 40


class Leftovers:
    def __init__(self, arm: Arm, names: Names, cluster: str, warn: Callable[[str], None]) -> None:
        self._arm = arm
        self._names = names
        self._cluster = cluster
        self._warn = warn
        self._workers: dict[str, Json] = {}
        self._deploying: set[str] = set()
        self._marked: set[str] = set()
        self._failures: collections.Counter[str] = collections.Counter()
        self._deletions: dict[str, int] = {}
        self._listings_left = 0
        self._has_new_records = True
        self._is_history_full = False
        self._due = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def after_listing(self, workers: dict[str, Json]) -> None:
        if self._workers.keys() - workers.keys():
            self._sweep_soon()
        self._workers = workers
        self._listings_left -= 1
        if self._listings_left <= 0:
            self._listings_left = _LISTINGS_WHEN_CLEAN
            self._due.set()

    def after_failed_launch(self, failure: Failure) -> None:
        if failure.code == "DeploymentQuotaExceeded":
            self._is_history_full = True
        self._sweep_soon()

    def before_deletion(self, vm: Json) -> None:
        """A VM that is billed must go even if its parts cannot be marked."""
        self._sweep_soon()
        try:
            self._mark_parts(vm)
        except Refusal as refusal:
            self._warn(f"the NIC, public address or disk of {vm['name']} may be left behind: {refusal}")

    @contextlib.contextmanager
    def deploying(self, name: str) -> Iterator[None]:
        self._deploying.add(name)
        try:
            yield
        finally:
            self._deploying.discard(name)
            self._has_new_records = True

    def _sweep_soon(self) -> None:
        self._listings_left = min(self._listings_left, _LISTINGS_WHEN_BUSY)

    def _run(self) -> None:
        while self._due.wait():
            self._due.clear()
            self._attempt("look for the workers' unused NICs, public addresses and disks", self._sweep)
            self._attempt("tag the workers' NICs, public addresses and disks", self._mark_all)
            self._attempt("delete the workers' old deployment records", self._prune_records)

    def _attempt(self, what: str, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:
            if not isinstance(error, Refusal):
                traceback.print_exc()
            self._failures[what] += 1
            self._retry(what, self._failures[what], failures.explain(error))
        else:
            self._failures.pop(what, None)

    def _retry(self, what: str, attempts: int, failure: Failure) -> None:
        """After the warning, attempts go on at the slow pace."""
        is_reserved = failure.code == "NicReservedForAnotherVm"
        limit = _RESERVED_FAILURES_BEFORE_WARNING if is_reserved else _FAILURES_BEFORE_WARNING
        if attempts == limit:
            self._warn(f"cannot {what}, and will keep trying: {failure.code}: {failure.message}")
        if attempts < limit:
            self._sweep_soon()

    def _sweep(self) -> None:
        parts = [
            (kind, each) for kind in (NICS, PUBLIC_IPS, DISKS) for each in self._arm.every(kind, Deadline(_CALL_S))
        ]
        self._marked.update(each["id"].lower() for _, each in parts if self._is_marked(each))
        ids = {each["id"] for _, each in parts}
        self._deletions = {part_id: attempts for part_id, attempts in self._deletions.items() if part_id in ids}
        running: dict[str, bool] = {}
        for kind, part in parts:
            deployment = self._names.deployment_of(part["name"])
            if not (deployment or self._is_marked(part)) or not _is_unused(kind, part):
                continue
            if deployment and deployment not in running:
                running[deployment] = self._is_running(deployment)
            if running.get(deployment):
                self._sweep_soon()
            else:
                self._delete(kind, part)

    def _mark_all(self) -> None:
        """An eviction gives no chance to do this just before the VM goes."""
        for vm in self._workers.values():
            self._mark_parts(vm)

    def _is_marked(self, part: Json) -> bool:
        return bool(dig(part, "tags", _OWNER_TAG) == self._cluster)

    def _is_running(self, deployment: str) -> bool:
        """A deployment makes each part some time before the VM that uses it."""
        if any(each.startswith(deployment) for each in list(self._deploying)):
            return True
        if not self._names.is_deployment(deployment):
            return False
        record = self._arm.find(self._arm.url(DEPLOYMENTS, deployment), Deadline(_CALL_S))
        return record is not None and dig(record, "properties", "provisioningState") not in FINISHED

    def _delete(self, kind: str, part: Json) -> None:
        """Counts as failed until the part is gone, as a deletion that Azure has accepted can still fail."""
        if dig(part, "properties", "provisioningState") == "Deleting":
            self._sweep_soon()
            return
        failure = Failure("StillThere", "Azure accepts the call, but does not carry it out")
        try:
            self._arm.call("DELETE", self._arm.url_of(kind, part["id"]), Deadline(_CALL_S))
        except Refusal as refusal:
            failure = refusal.failure
        self._deletions[part["id"]] = self._deletions.get(part["id"], 0) + 1
        self._retry(f"delete {part['name']}", self._deletions[part["id"]], failure)

    def _mark_parts(self, vm: Json) -> None:
        """Disks that were attached or made empty, and NICs and addresses that are named otherwise, are the user's."""
        storage = dig(vm, "properties", "storageProfile") or {}
        for disk in [storage.get("osDisk"), *(storage.get("dataDisks") or [])]:
            if str(dig(disk, "createOption")).lower() == "fromimage" and self._needs_mark(
                dig(disk, "managedDisk", "id")
            ):
                self._mark(disk["managedDisk"]["id"])
        stem = vm["name"].rstrip("0123456789")
        for reference in dig(vm, "properties", "networkProfile", "networkInterfaces") or []:
            if stem in _name(reference["id"]) and self._needs_mark(reference["id"]):
                nic = self._arm.find(self._arm.url_of(NICS, reference["id"]), Deadline(_CALL_S))
                for each in dig(nic, "properties", "ipConfigurations") or []:
                    address = dig(each, "properties", "publicIPAddress", "id") or ""
                    if stem in _name(address):
                        self._mark(address)
                self._mark(reference["id"])

    def _needs_mark(self, part_id: str | None) -> bool:
        return bool(part_id and part_id.lower() not in self._marked and not self._names.deployment_of(_name(part_id)))

    def _mark(self, part_id: str) -> None:
        change = {"operation": "Merge", "properties": {"tags": {_OWNER_TAG: self._cluster}}}
        try:
            self._arm.call("PATCH", self._arm.url(TAGS, "default", scope=part_id), Deadline(_CALL_S), change)
        except Refusal as refusal:
            # An ephemeral disk has an id, but is no resource.
            if refusal.failure.status != 404:
                raise
        self._marked.add(part_id.lower())

    def _prune_records(self) -> None:
        """Deleting a record leaves the resources of its deployment alone."""
        if not self._has_new_records and not self._is_history_full:
            return
        self._has_new_records = False
        try:
            records = [each for each in self._arm.every(DEPLOYMENTS, Deadline(_CALL_S)) if self._is_old_record(each)]
            records.sort(key=lambda each: dig(each, "properties", "timestamp") or "")
            surplus = records if self._is_history_full else records[:-_KEPT_RECORDS]
            for each in surplus[:_RECORDS_PER_SWEEP]:
                self._arm.call("DELETE", self._arm.url(DEPLOYMENTS, each["name"]), Deadline(_CALL_S))
        except Refusal:
            self._has_new_records = True
            raise
        self._is_history_full = False
        if len(surplus) > _RECORDS_PER_SWEEP:
            self._has_new_records = True
            self._sweep_soon()

    def _is_old_record(self, record: Json) -> bool:
        is_finished = dig(record, "properties", "provisioningState") in FINISHED
        return is_finished and self._names.is_deployment(record["name"]) and record["name"] not in self._deploying


def _name(resource_id: str) -> str:
    return resource_id.rpartition("/")[2]


def _is_unused(kind: str, part: Json) -> bool:
    if kind == DISKS:
        is_from_image = dig(part, "properties", "creationData", "createOption") == "FromImage"
        return is_from_image and not part.get("managedBy")
    return not dig(part, "properties", "virtualMachine" if kind == NICS else "ipConfiguration")
