"""Sends the template deployments that Ray's provider puts together."""

from __future__ import annotations

import collections
import copy
import threading
import time
from typing import Any

from tidelog_bridge import azure_errors
from tidelog_bridge.azure_arm import DEPLOYMENTS, FINISHED, SKUS, VMS, Arm, Deadline, Json, dig, is_passing, pauses
from tidelog_bridge.azure_leftovers import Leftovers
from tidelog_bridge.azure_names import Names
from tidelog_bridge.protocol import Failure, Refusal

# Beyond this the launch fails, so that the daemon can try another type.
_ACCEPTANCE_S = 30
# Ray's own limit.
_DEPLOYMENT_S = 900
_SKUS_S = 120
_SKUS_FRESH_S = 3600


class Launcher:
    def __init__(self, arm: Arm, names: Names, leftovers: Leftovers) -> None:
        self._arm = arm
        self._names = names
        self._leftovers = leftovers
        self._failures_by_size: collections.Counter[str] = collections.Counter()
        self._reading_skus = threading.Lock()
        self._zones: dict[str, tuple[Deadline, dict[str, list[str]]]] = {}

    def deploy(self, request: Json) -> list[str]:
        """Returns the names of the VMs, once the deployment has succeeded."""
        request = copy.deepcopy(request)
        parameters = request["properties"]["parameters"]
        name = self._names.new_deployment(dig(parameters, "vmTags", "value", "ray-node-name"))
        parameters["vmName"] = {"value": name}
        _drop_eviction_policy(request["properties"])
        size, zones = dig(parameters, "vmSize", "value"), dig(parameters, "zones", "value")
        if zones:
            # The template fills zones from the first, so a single VM would try the same sold-out zone for ever.
            first = self._failures_by_size[size] % len(zones)
            parameters["zones"] = {"value": zones[first:] + zones[:first]}
        with self._leftovers.deploying(name):
            try:
                self._submit(name, request)
                self._wait(name)
            except Refusal as refusal:
                self._failures_by_size[size] += 1
                self._leftovers.after_failed_launch(refusal.failure)
                raise
        return [f"{name}{index}" for index in range(parameters["vmCount"]["value"])]

    def zones(self, size: str, location: str) -> list[str]:
        """Ray reads the SKUs of every region for each launch, and counts zones that are closed to the subscription."""
        with self._reading_skus:
            if location not in self._zones or self._zones[location][0].left() <= 0:
                self._zones[location] = Deadline(_SKUS_FRESH_S), self._read_zones(location)
            return self._zones[location][1].get(size, [])

    def _submit(self, name: str, request: Json) -> None:
        url = self._arm.url(DEPLOYMENTS, name)
        try:
            self._arm.call("PUT", url, Deadline(_ACCEPTANCE_S), request)
        except Refusal as refusal:
            may_have_arrived = refusal.failure.unanswered or refusal.failure.status >= 500
            if not (may_have_arrived and self._arm.find(url, Deadline(_ACCEPTANCE_S))):
                raise

    def _wait(self, name: str) -> None:
        deadline = Deadline(_DEPLOYMENT_S)
        for pause in pauses():
            properties = self._read(name, deadline)
            state = properties.get("provisioningState")
            if state == "Succeeded":
                return
            if state in FINISHED:
                error = properties.get("error") or {"code": f"Deployment{state}", "message": "no reason is given"}
                raise Refusal(azure_errors.innermost(error))
            if pause > deadline.left():
                text = f"the deployment is still running after {_DEPLOYMENT_S} s"
                raise Refusal(Failure("DeploymentTimeout", text, unanswered=True))
            time.sleep(pause)

    def _read(self, name: str, deadline: Deadline) -> Json:
        """The deployment goes on whether or not it can be read, and ARM may not show a new one at once."""
        try:
            deployment = self._arm.find(self._arm.url(DEPLOYMENTS, name), deadline)
        except Refusal as refusal:
            if is_passing(refusal.failure):
                return {}
            raise Refusal(Failure(refusal.failure.code, refusal.failure.message, unanswered=True)) from refusal
        return dig(deployment, "properties") or {}

    def _read_zones(self, location: str) -> dict[str, list[str]]:
        url = self._arm.url(SKUS, scope=self._arm.subscription) + f"&$filter=location%20eq%20'{location}'"
        try:
            skus = [each for page in self._arm.pages(url, Deadline(_SKUS_S)) for each in page]
        except Refusal as refusal:
            if is_passing(refusal.failure):
                raise
            # A role on the group alone may not cover this call. Ray then launches without zones too.
            return {}
        return {sku["name"]: zones for sku in skus for zones in _open_zones(sku, location)}


def _open_zones(sku: Json, location: str) -> list[list[str]]:
    """Has one element for a VM size of the location. If all its zones are closed, Azure will say why."""
    restrictions = [each for each in sku.get("restrictions") or [] if each.get("type") == "Zone"]
    closed = {zone for each in restrictions for zone in dig(each, "restrictionInfo", "zones") or []}
    places = [each for each in sku.get("locationInfo") or [] if each["location"].lower() == location.lower()]
    offered = [set(each.get("zones") or []) for each in places if sku.get("resourceType") == "virtualMachines"]
    return [sorted(zones - closed or zones) for zones in offered]


def _drop_eviction_policy(properties: Json) -> None:
    """Azure refuses a regular VM that has one, and the templates of older Rays always set it."""
    template = properties.get("template")
    given = dig(properties, "parameters", "priority", "value")
    if str(given or dig(template, "parameters", "priority", "defaultValue")).lower() != "regular":
        return
    for resource in dig(template, "resources") or []:
        if dig(resource, "type") == VMS:
            resource["properties"].pop("evictionPolicy", None)


class Finished:
    """The poller of a deployment that has succeeded."""

    def wait(self, timeout: float | None = None) -> None:
        return None

    result = wait

    def done(self) -> bool:
        return True

    def status(self) -> str:
        return "Succeeded"


class Overlay:
    """An object with some of its attributes replaced."""

    def __init__(self, original: object, **replaced: object) -> None:
        self._original = original
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)
