"""Drives any provider through Ray's public interface alone."""

from __future__ import annotations

import contextlib
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from ray.autoscaler.batching_node_provider import BatchingNodeProvider
from ray.autoscaler.node_provider import NodeProvider

from tidelog_bridge import failures
from tidelog_bridge.addresses import Addresses
from tidelog_bridge.protocol import Failure, Node, Order, Refusal, State, Traits

CLUSTER_TAG = "ray-cluster-name"
KIND_TAG = "ray-node-type"
TYPE_TAG = "ray-user-node-type"
STATUS_TAG = "ray-node-status"


class Driver:
    """A subclass works around the faults of one provider class.

    `nodes` is called on the main thread, one call at a time. The other methods each get a thread of their own, unless
    `one_thread` is set. The daemon replaces the whole process if a call outlasts its deadline: a minute for `nodes`,
    the type's start timeout for `create` and `restart`, and ten minutes for the others.
    """

    def __init__(
        self, provider_class: Any, section: dict[str, Any], cluster: str, warn: Callable[[str], None]
    ) -> None:
        self.section = section
        self.cluster = cluster
        # Puts a line in the daemon's output.
        self.warn = warn
        self.provider = provider_class(section, cluster)

        batching = isinstance(self.provider, BatchingNodeProvider)
        # A listing discards what post_process has yet to send, so nothing may come between the two.
        self._sends_later = batching or self._overrides("post_process")
        self.one_thread = self._sends_later or bool(section.get("foreground_node_launch"))
        self.traits = Traits(
            batch=0 if batching else Traits.batch, batching=batching, own_runner=self._overrides("get_command_runner")
        )
        self._addresses = Addresses(
            lambda each: self.provider.internal_ip(self._as_given(each)), not self.one_thread, warn
        )
        self._given_ids: dict[str, object] = {}
        self._has_number_ids = False
        self._tags: dict[str, dict[str, str] | None] = {}
        # Ray runs at most two launchers and one terminator at once, so providers may not be safe with more.
        self._launchers = threading.Semaphore(2)
        self._terminator = threading.Lock()

    def nodes(self) -> list[Node]:
        """Returns all of the cluster's nodes, the head too, or raises."""
        ids = self._list()
        self._optional("safe_to_scale", True)
        self._tags = {each: self._read_tags(each) for each in ids}
        addresses = self._addresses.of(ids)
        self._optional("post_process", None)
        return [
            Node(each, self._state(tags, addresses[each]), tags, [addresses[each]]) for each, tags in self._tags.items()
        ]

    def create(self, order: Order) -> list[str]:
        """Returns the ids of the new nodes, as listings have them, if the provider tells. It may raise after a part."""
        with self._launchers, self._change():
            if hasattr(self.provider, "create_node_with_resources_and_labels"):
                made = self.provider.create_node_with_resources_and_labels(
                    order.node_config, order.tags, order.count, order.resources, order.labels
                )
            else:
                made = self.provider.create_node(order.node_config, order.tags, order.count)
        # Some return the cloud's reply instead of the nodes by id.
        return [str(each) for each in made] if isinstance(made, dict) and len(made) <= order.count else []

    def terminate(self, ids: list[str]) -> None:
        """Returns once the cloud has accepted the end of each node. They were all in the latest listing."""
        given = [self._as_given(each) for each in ids]
        with self._terminator, self._change():
            if hasattr(self.provider, "terminate_nodes"):
                self.provider.terminate_nodes(given)
            else:
                for each in given:
                    self.provider.terminate_node(each)

    def terminate_unlisted(self, node_id: str) -> None:
        """Ends a node that was made for this cluster, and that listings lack. A pool may have passed it on since."""
        try:
            cluster = self.provider.node_tags(self._as_given(node_id)).get(CLUSTER_TAG, self.cluster)
        except Exception:
            cluster = self.cluster
        if cluster != self.cluster:
            return
        try:
            self.terminate([node_id])
        except Exception:
            # A provider that has listed no worker yet has not shown what its ids are.
            if self._has_number_ids or not node_id.isdecimal():
                raise
            self._given_ids[node_id] = int(node_id)
            self.terminate([node_id])

    def command_runner(self, node_id: str, auth: dict[str, Any], docker: dict[str, Any], processes: object) -> Any:
        prefix = f"NodeUpdater: {node_id}: "
        return self.provider.get_command_runner(
            prefix, self._as_given(node_id), auth, self.cluster, processes, True, docker
        )

    def stop(self, node_id: str) -> None:
        """Returns once the cloud has accepted the stop. Only for drivers with the trait `stops`."""
        raise NotImplementedError

    def restart(self, node_id: str, tags: dict[str, str]) -> None:
        """Lays tags over a stopped node's, starts it, and raises if it does not start. Only with the trait `stops`."""
        raise NotImplementedError

    def set_tags(self, node_id: str, tags: dict[str, str]) -> None:
        """Lays tags over a node's. Calls for one node come one at a time."""
        self.provider.set_node_tags(self._as_given(node_id), tags)

    def explain(self, error: BaseException) -> Failure:
        """Returns the innermost cause of what a method raised, without request ids and the like."""
        return failures.explain(error)

    def _overrides(self, method: str) -> bool:
        own = getattr(self.provider, method, None)
        return own is not None and getattr(own, "__func__", own) is not getattr(NodeProvider, method)

    def _optional(self, method: str, otherwise: object) -> object:
        """Not every provider is a subclass of NodeProvider."""
        return getattr(self.provider, method, lambda: otherwise)()

    def _as_given(self, node_id: str) -> object:
        """Ids need not be strings."""
        is_number = node_id.isdecimal() and self._has_number_ids
        return self._given_ids.get(node_id, int(node_id) if is_number else node_id)

    def _list(self) -> list[str]:
        listed = self.provider.non_terminated_nodes({})
        if listed is None or isinstance(listed, (str, bytes)):
            raise Refusal(Failure("BadListing", f"non_terminated_nodes returned {type(listed).__name__}, not a list"))
        self._given_ids = {str(each): each for each in list(listed)}
        self._has_number_ids |= any(isinstance(each, int) for each in self._given_ids.values())
        return list(self._given_ids)

    def _read_tags(self, node_id: str) -> dict[str, str] | None:
        """A node can go between the listing and this call, which must not stop the others."""
        try:
            tags = dict(self.provider.node_tags(self._as_given(node_id)))
        except Exception:
            traceback.print_exc()
            return self._tags.get(node_id)
        return {str(key): str(value) for key, value in tags.items() if value is not None}

    def _state(self, tags: dict[str, str] | None, address: str) -> State:
        """is_running is not asked: Ray's first autoscaler never does, so many providers lack it."""
        if self.traits.batching:
            return "running" if (tags or {}).get(STATUS_TAG) == "up-to-date" else "pending"
        return "running" if address or self.traits.own_runner else "pending"

    @contextlib.contextmanager
    def _change(self) -> Iterator[None]:
        """One round of Ray's first autoscaler."""
        if self._optional("is_readonly", False):
            raise Refusal(Failure("ReadOnlyProvider", "the provider says that it is read-only"))
        if self._sends_later:
            self._list()
        if not self._optional("safe_to_scale", True):
            raise Refusal(Failure("NotSafeToScale", "the provider is still working on an earlier change"))
        yield
        self._optional("post_process", None)
