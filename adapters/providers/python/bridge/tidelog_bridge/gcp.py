"""Ray's GCPNodeProvider, whose credentials, names and request bodies are used, but not its listing or its waiting.

Ray's listing ends after 500 VMs or one page of TPUs, and it takes an operation that is not done in a minute for a
success.
"""

from __future__ import annotations

import contextlib
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ray.autoscaler._private.gcp.config import get_node_type
from ray.autoscaler._private.gcp.node_provider import GCPNodeProvider

from tidelog_bridge import gcp_errors
from tidelog_bridge.driver import Driver
from tidelog_bridge.gcp_api import CHANGE_WAIT_S, Api, Json
from tidelog_bridge.gcp_tpus import Tpus
from tidelog_bridge.gcp_vms import Vms
from tidelog_bridge.protocol import Failure, Node, Order, Refusal, Traits

# Well within the minute that a listing may take.
_SOCKET_TIMEOUT_S = 25
_REQUESTS_AT_ONCE = 8
_BATCH = 50
_LISTING_LAG_S = 5
_APIS: dict[str, Callable[[Any, Callable[[float], None]], Api]] = {"compute": Vms, "tpu": Tpus}


class GcpDriver(Driver):
    """Whatever a subclass of Ray's class overrides is left to that subclass."""

    def __init__(self, provider_class: Any, section: dict[str, Any], cluster: str, warn: Callable[[str], None]) -> None:
        # Ray makes its connections with no timeout, so only the default reaches them.
        socket.setdefaulttimeout(_SOCKET_TIMEOUT_S)
        super().__init__(provider_class, section, cluster, warn)
        self._construct_clients = self.provider._construct_clients
        self.provider._construct_clients = self._reconnect
        self._adopt_clients()

        creates = self._replaces("create_node", "create_node_with_resources_and_labels")
        terminates = self._replaces("terminate_node", "terminate_nodes")
        lists = self._replaces("non_terminated_nodes")
        stops = not (creates or terminates or lists)
        # Stopping and reuse go together, so where the daemon cannot do both, the provider's methods do.
        provider_reuses = not stops and bool(section.get("cache_stopped_nodes"))
        self._creates, self._terminates = creates or provider_reuses, terminates or provider_reuses
        self.traits = Traits(
            batch=Traits.batch if self._creates else _BATCH,
            keeps_tags=not self._creates and not self._replaces("node_tags"),
            listing_lag_s=None if self._creates or lists else _LISTING_LAG_S,
            stops=stops,
            caches=bool(self.provider.cache_stopped_nodes),
            own_runner=self._replaces("get_command_runner"),
        )
        self._listed: dict[str, Node] = {}
        # A VM shows no sign of its deletion at first, nor at all if it was stopped.
        self._ending: set[str] = set()

    def nodes(self) -> list[Node]:
        shown = set(self._list()) if self._replaces("non_terminated_nodes") else None
        self._optional("safe_to_scale", True)
        ending = set(self._ending)
        items = {api: api.items() for api in self._apis.values()}
        # Ray's getters list everything again for each node that this lacks.
        cached = {each["name"]: api.as_rays(each) for api in items for each in items[api]}
        self.provider.cached_nodes = cached if shown is None else {**self.provider.cached_nodes, **cached}
        nodes = [node for api in items for node in api.describe(items[api])]
        if shown is not None:
            nodes = self._as_shown(nodes, shown)
        self._ask_subclass(nodes, set(cached))
        self._optional("post_process", None)
        for node in nodes:
            if node.id in ending:
                node.state = "gone"
        self._listed = {node.id: node for node in nodes}
        return nodes

    def create(self, order: Order) -> list[str]:
        if self._creates:
            tpus = self._apis.get("tpu")
            return [tpus.full_id(each) if tpus and each.endswith("-tpu") else each for each in super().create(order)]
        api = self._api_for(order.node_config)
        errors: list[BaseException] = []

        def insert(_: int) -> tuple[Json, str] | None:
            with _collecting(errors):
                # After one refusal the remaining requests would be refused too.
                return None if errors else api.insert(order.node_config, order.tags)
            return None

        with self._change(), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            accepted = list(filter(None, [insert(0), *pool.map(insert, range(1, order.count))]))
        for operation, _ in accepted:
            with _collecting(errors):
                api.wait(operation, math.inf)
        if errors:
            raise gcp_errors.most_telling(errors)
        return [node_id for _, node_id in accepted]

    def terminate(self, ids: list[str]) -> None:
        """Waits for the operations, as a deletion can fail after it was accepted."""
        if not self._terminates:
            with self._change():
                self._delete(ids)
            return
        # With cache_stopped_nodes, Ray's termination leaves a preempted node where it is.
        failed = [each for each in ids if each in self._listed and self._listed[each].state == "failed"]
        errors: list[BaseException] = []
        for group in [ids] if self._replaces("terminate_nodes") else [[each] for each in ids]:
            with _collecting(errors):
                self._terminate_through_subclass(group)
        with _collecting(errors):
            self._delete(failed)
        if errors:
            raise gcp_errors.most_telling(errors)

    def terminate_unlisted(self, node_id: str) -> None:
        api = self._api_of(node_id)
        item = api.find(node_id)
        if item and api.is_ours(item):
            self.terminate([node_id])

    def stop(self, node_id: str) -> None:
        api = self._api_of(node_id)
        with self._change(), self._as_ending([node_id]), _unless_missing():
            item = api.find(node_id)
            if item and api.state(item) != "stopped":
                api.wait(api.stop(item))

    def restart(self, node_id: str, tags: dict[str, str]) -> None:
        api = self._api_of(node_id)
        with self._change():
            if self._replaces("set_node_tags"):
                super().set_tags(node_id, tags)
                tags = {}
            api.wait(api.start(api.relabel(node_id, tags)), math.inf)

    def set_tags(self, node_id: str, tags: dict[str, str]) -> None:
        with _unless_missing():
            if self._replaces("set_node_tags"):
                super().set_tags(node_id, tags)
            else:
                self._api_of(node_id).relabel(node_id, tags)

    def explain(self, error: BaseException) -> Failure:
        return gcp_errors.explain(error)

    def _replaces(self, *methods: str) -> bool:
        return any(getattr(type(self.provider), each) is not getattr(GCPNodeProvider, each) for each in methods)

    def _adopt_clients(self) -> None:
        resources = {kind.value: resource for kind, resource in self.provider.resources.items()}
        self._apis = {kind: make(resources[kind], self._pause) for kind, make in _APIS.items() if kind in resources}
        for api in self._apis.values():
            api.mend_resource()

    def _reconnect(self) -> None:
        """Ray builds its clients anew after a broken pipe."""
        self._construct_clients()
        self._adopt_clients()

    def _pause(self, seconds: float) -> None:
        """Lets go of the provider's lock meanwhile. Ray's methods hold it for all the minutes that a TPU takes."""
        lock = self.provider.lock
        if getattr(lock, "_is_owned", bool)():
            threading.Condition(lock).wait(seconds)
        else:
            time.sleep(seconds)

    def _api(self, kind: str) -> Api:
        if kind not in self._apis:
            raise Refusal(Failure("invalid", "the cluster had no TPU type when the provider was started", 400))
        return self._apis[kind]

    def _api_of(self, node_id: str) -> Api:
        return self._api("tpu" if "/" in node_id else "compute")

    def _api_for(self, node_config: Json) -> Api:
        try:
            return self._api(get_node_type(node_config).value)
        except ValueError as error:
            raise Refusal(Failure("invalid", str(error), 400)) from error

    def _delete(self, ids: list[str]) -> None:
        errors: list[BaseException] = []
        deadline = time.monotonic() + CHANGE_WAIT_S

        def begin(node_id: str) -> Json | None:
            with _collecting(errors), _unless_missing():
                return self._api_of(node_id).delete(node_id)
            return None

        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            accepted = {each: operation for each, operation in zip(ids, pool.map(begin, ids)) if operation}
        with self._as_ending(list(accepted)):
            for node_id, operation in accepted.items():
                with _collecting(errors), _unless_missing():
                    self._api_of(node_id).wait(operation, deadline)
        if errors:
            raise gcp_errors.most_telling(errors)

    @contextlib.contextmanager
    def _as_ending(self, ids: list[str]) -> Iterator[None]:
        self._ending.update(ids)
        try:
            yield
        finally:
            self._ending.difference_update(ids)

    def _terminate_through_subclass(self, ids: list[str]) -> None:
        try:
            super().terminate(ids)
        except Exception:
            # Ray's terminate_node trips over a node that is gone already.
            if any(self._api_of(each).find(each) for each in ids):
                raise

    def _as_shown(self, nodes: list[Node], shown: set[str]) -> list[Node]:
        """A subclass lists only live nodes. One that is down is known to be its own only if it was listed before."""
        down = {node.id for node in nodes if node.state not in ("pending", "running")}
        kept = shown | (down & self._listed.keys())
        elsewhere = shown - {node.id for node in nodes}
        return [node for node in nodes if node.id in kept] + [Node(each, "pending", None) for each in sorted(elsewhere)]

    def _ask_subclass(self, nodes: list[Node], known: set[str]) -> None:
        """Takes tags and addresses from the provider where it has its own, or has nodes that the APIs do not list."""
        own_tags, own_addresses = self._replaces("node_tags"), self._replaces("internal_ip")
        self._tags = {node.id: self._read_tags(node.id) for node in nodes if own_tags or node.id not in known}
        # internal_ip has one answer for a node, so it cannot speak for a slice.
        single = [node.id for node in nodes if node.state in ("pending", "running") and len(node.addresses) < 2]
        addresses = self._addresses.of([each for each in single if own_addresses or each not in known])
        for node in nodes:
            node.tags = self._tags.get(node.id, node.tags)
            if node.id in addresses:
                node.addresses = [addresses[node.id]]
                if node.state == "running" or node.id not in known:
                    node.state = self._state(node.tags, addresses[node.id])


@contextlib.contextmanager
def _collecting(errors: list[BaseException]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        errors.append(error)


@contextlib.contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not gcp_errors.is_missing(error):
            raise
