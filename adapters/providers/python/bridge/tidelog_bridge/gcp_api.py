"""What Compute Engine and the TPU API have in common: pages, operations and labels."""

from __future__ import annotations

import abc
import copy
import dataclasses
import datetime
import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from tidelog_bridge import gcp_errors
from tidelog_bridge.driver import CLUSTER_TAG
from tidelog_bridge.protocol import Failure, Node, Refusal, State

Json = dict[str, Any]

# Less than the ten minutes after which the daemon replaces the process.
CHANGE_WAIT_S = 480.0
_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 5.0
# At the longest pause, these outlast the minute for which a rate limit holds.
_FAILED_POLLS = 25
_LABEL_ATTEMPTS = 6


class Api(abc.ABC):
    """One of the two APIs, through Ray's resource object for it. Any thread may call it.

    An item is the API's own description of a VM or a TPU.
    """

    def __init__(self, resource: Any, pause: Callable[[float], None]) -> None:
        self.resource = resource
        self._pause = pause

    @abc.abstractmethod
    def state(self, item: Json) -> State:
        """Does not look into why a VM has stopped."""

    @abc.abstractmethod
    def describe(self, items: list[Json]) -> list[Node]: ...

    @abc.abstractmethod
    def as_rays(self, item: Json) -> Any:
        """Returns the object that Ray's code takes."""

    @abc.abstractmethod
    def full_id(self, name: str) -> str:
        """Returns the id that listings have for a name that Ray's creation returned."""

    @abc.abstractmethod
    def delete(self, node_id: str) -> Json:
        """Returns the operation, as do stop and start."""

    @abc.abstractmethod
    def stop(self, item: Json) -> Json: ...

    @abc.abstractmethod
    def start(self, item: Json) -> Json: ...

    @abc.abstractmethod
    def _items(self) -> Iterator[Json]: ...

    @abc.abstractmethod
    def _get(self, node_id: str) -> Json: ...

    @abc.abstractmethod
    def _poll(self, operation: Json) -> Json: ...

    def items(self) -> list[Json]:
        """Returns all of the cluster's, in any state."""
        # One can be on two pages if the list changes between them.
        return list({item["name"]: item for item in self._items() if self.is_ours(item)}.values())

    def is_ours(self, item: Json) -> bool:
        return bool(item.get("labels", {}).get(CLUSTER_TAG) == self.resource.cluster_name)

    def find(self, node_id: str) -> Json | None:
        try:
            return self._get(node_id)
        except Exception as error:
            if gcp_errors.is_missing(error):
                return None
            raise

    def insert(self, node_config: Json, tags: dict[str, str]) -> tuple[Json, str]:
        """Returns the operation, and the new node's id."""
        try:
            operation, name = self.resource.create_instance(node_config, tags, wait_for_operation=False)
        except AssertionError as error:
            raise Refusal(Failure("invalid", "cluster_name is too long to be part of a name on GCP", 400)) from error
        return operation, self.full_id(name)

    def relabel(self, node_id: str, tags: dict[str, str]) -> Json:
        """Returns the item as it was before."""
        attempts = 1
        while True:
            item = self._get(node_id)
            try:
                if not tags.items() <= item.setdefault("labels", {}).items():
                    self.wait(self.resource.set_labels(self.as_rays(item), tags, wait_for_operation=False))
                return item
            except Exception as error:
                # With 412, someone else has written labels since the get.
                if gcp_errors.explain(error).status != 412 or attempts == _LABEL_ATTEMPTS:
                    raise
            attempts += 1

    def wait(self, operation: Json, deadline: float | None = None) -> Json:
        """Returns the operation once it has succeeded. The deadline is in the terms of time.monotonic."""
        deadline = deadline or time.monotonic() + CHANGE_WAIT_S
        pause, failed_polls = 0.0, 0
        while not operation.get("done") and operation.get("status") != "DONE":
            if pause and time.monotonic() > deadline:
                raise Refusal(Failure("OperationUnfinished", "GCP is still working on the request", unanswered=True))
            self._pause(pause)
            pause = min(max(pause * 1.5, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
            try:
                operation, failed_polls = self._poll(operation), 0
            except Exception as error:
                failure, failed_polls = gcp_errors.explain(error), failed_polls + 1
                if not gcp_errors.passes(failure) or failed_polls == _FAILED_POLLS:
                    # This is the poll's error, and the operation may yet succeed.
                    raise Refusal(dataclasses.replace(failure, unanswered=True)) from error
        if "error" in operation:
            raise Refusal(gcp_errors.of_operation(operation))
        return operation

    def mend_resource(self) -> None:
        """Patches Ray's resource object, so that the fixes also apply when a subclass calls Ray through super()."""
        create = self.resource.create_instance

        def create_instance(base_config: Json, *arguments: object, **named: object) -> Any:
            # Ray takes a TPU's serviceAccounts apart in place, and would fail on the second node of an order.
            return create(copy.deepcopy(base_config), *arguments, **named)

        def list_instances(label_filters: dict[str, str] | None = None, is_terminated: bool = False) -> list[Any]:
            states = ("stopped",) if is_terminated else ("pending", "running")
            labelled = (each for each in self.items() if (label_filters or {}).items() <= each["labels"].items())
            return [self.as_rays(each) for each in labelled if self.state(each) in states]

        if type(self.resource).list_instances.__module__.startswith("ray."):
            self.resource.list_instances = list_instances
        self.resource.create_instance = create_instance
        self.resource.wait_for_operation = lambda operation, *_, **__: self.wait(operation, math.inf)

    def _send(self, request: Any) -> Json:
        """Each request gets a connection of its own, as httplib2 is not thread-safe."""
        return dict(request.execute(http=self.resource.get_new_authorized_http(self.resource.resource._http)))

    def _pages(self, method: Callable[..., Any], **arguments: str) -> Iterator[Json]:
        token = None
        while True:
            page = self._send(method(pageToken=token, **arguments))
            yield page
            token = page.get("nextPageToken")
            if not token:
                return


def milliseconds(timestamp: str | None) -> int:
    """Reads RFC 3339, or returns 0. Before Python 3.11, fromisoformat takes neither a Z nor nanoseconds."""
    match = re.fullmatch(r"([^.]{19})(\.\d+)?(Z|[+-]\d\d:\d\d)", timestamp or "")
    if not match:
        return 0
    moment = datetime.datetime.fromisoformat(match[1] + match[3].replace("Z", "+00:00"))
    return int(moment.timestamp()) * 1000 + int(float(match[2] or 0) * 1000)
