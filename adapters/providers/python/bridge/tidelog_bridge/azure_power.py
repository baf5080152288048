"""Knows the power state of each VM, which a listing of the group lacks, at a bounded cost for each listing."""

from __future__ import annotations

import traceback
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass

from tidelog_bridge import azure_errors
from tidelog_bridge.azure_arm import VMS, Arm, Deadline, Json, dig
from tidelog_bridge.protocol import Failure, Refusal

# These count listings, of which there are usually twelve a minute. Compute allows a VM as many reads.
_FRESH_FOR = 2
_SURVEY_FRESH_FOR = 3
_SURVEY_FAILED_FOR = 120
# ARM allows 125 reads in five seconds, for all purposes.
_ROUTINE_READS = 20
_DOUBTFUL_READS = 40
# Compute allows 25 pages of listings in five seconds, most of which a large group's own listing needs.
_SURVEY_PAGES = 3
_SURVEY_S = 15


@dataclass
class View:
    """What a VM's instance view says. The states are in lower case, and empty if it has none."""

    power: str
    provisioning: str
    failure: Failure | None
    # The number of the listing that read it.
    listing: int
    # The reading before it found the same states.
    is_steady: bool = False


class Power:
    """Reads the VMs that are changing in each listing, and the others in turn or by a survey of the subscription."""

    def __init__(self, arm: Arm, readers: Executor) -> None:
        self._arm = arm
        self._readers = readers
        self._views: dict[str, View] = {}
        # A survey may lag, so it is not believed about a VM that has changed.
        self._changed: set[str] = set()
        self._listing = 0
        self._next_survey = 0

    def of(self, name: str) -> View | None:
        return self._views.get(name)

    def forget(self, name: str) -> None:
        self._views.pop(name, None)
        self._changed.add(name)

    def refresh(self, vms: dict[str, Json], deadline: Deadline) -> dict[str, Failure]:
        """Returns why VMs could not be read."""
        self._listing += 1
        self._views = {name: view for name, view in self._views.items() if name in vms}
        self._changed &= vms.keys()
        if len(vms) > _ROUTINE_READS * _FRESH_FOR and self._listing >= self._next_survey:
            self._survey(vms)
        oldest_first = sorted(self._views, key=self._age, reverse=True)
        unknown = [name for name in vms if name not in self._views or name in self._changed]
        doubtful = [name for name in oldest_first if self._age(name) and self._is_doubtful(name, vms[name])]
        stale = [name for name in oldest_first if self._age(name) >= _FRESH_FOR and self._arm.has_spare_reads]
        wanted = dict.fromkeys([*unknown, *doubtful[:_DOUBTFUL_READS], *stale[:_ROUTINE_READS]])
        return self._read_all(wanted, deadline)

    def _age(self, name: str) -> int:
        return self._listing - self._views[name].listing

    def _is_doubtful(self, name: str, vm: Json) -> bool:
        view = self._views[name]
        listed = str(dig(vm, "properties", "provisioningState")).lower()
        is_settled = view.power in ("running", "deallocated") or view.provisioning == "failed"
        return not is_settled or listed != view.provisioning or listed == "updating"

    def _read_all(self, names: Iterable[str], deadline: Deadline) -> dict[str, Failure]:
        errors: dict[str, Failure] = {}
        throttled: list[Failure] = []

        def read(name: str) -> None:
            try:
                # Only a VM that has never been read is worth more calls once Azure is throttling.
                is_unknown = name not in self._views
                if is_unknown or not throttled:
                    url = self._arm.url(VMS, name, "instanceView")
                    self._views[name] = self._view(name, self._arm.call("GET", url, deadline, patient=is_unknown).body)
                    self._changed.discard(name)
            except Refusal as refusal:
                errors[name] = refusal.failure
                if refusal.failure.status == 429:
                    throttled.append(refusal.failure)

        list(self._readers.map(read, names))
        return errors

    def _survey(self, vms: dict[str, Json]) -> None:
        """The only bulk call for power states covers the whole subscription, which may be forbidden or too large."""
        names = {vm["id"].lower(): name for name, vm in vms.items()}
        url = self._arm.url(VMS, scope=self._arm.subscription) + "&statusOnly=true"
        pages = 0
        try:
            for page in self._arm.pages(url, Deadline(_SURVEY_S)):
                pages += 1
                for each in page:
                    name, view = names.get(each["id"].lower()), dig(each, "properties", "instanceView")
                    if name and dig(view, "statuses"):
                        self._take_surveyed(name, self._view(name, view))
        except Refusal:
            traceback.print_exc()
            self._next_survey = self._listing + _SURVEY_FAILED_FOR
        else:
            self._next_survey = self._listing + max(_SURVEY_FRESH_FOR, -(-pages // _SURVEY_PAGES))

    def _take_surveyed(self, name: str, view: View) -> None:
        if name in self._changed or (name in self._views and not view.is_steady):
            self._changed.add(name)
        else:
            self._views[name] = view

    def _view(self, name: str, instance_view: Json) -> View:
        view = View("", "", None, self._listing)
        for status in instance_view.get("statuses") or []:
            subject, state, cause, *_ = [*str(status.get("code")).split("/"), "", ""]
            if subject == "PowerState":
                view.power = state.lower()
            elif subject == "ProvisioningState":
                view.provisioning = state.lower()
                if view.provisioning == "failed":
                    error = {"code": cause or "ProvisioningFailed", "message": status.get("message") or "the VM failed"}
                    view.failure = azure_errors.innermost(error)
        earlier = self._views.get(name)
        view.is_steady = bool(earlier and (earlier.power, earlier.provisioning) == (view.power, view.provisioning))
        return view
