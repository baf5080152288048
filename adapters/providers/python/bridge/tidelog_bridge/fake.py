"""Ray's FakeMultiNodeProvider, whose workers are raylets on this machine."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Callable
from typing import Any

import psutil

from tidelog_bridge.driver import KIND_TAG, TYPE_TAG, Driver
from tidelog_bridge.protocol import Node, Traits

_ID_PREFIX = "f" * 40
_STOP_WAIT_S = 30


class FakeDriver(Driver):
    """The provider keeps its nodes in memory, so the raylets of an earlier process are found among the machine's."""

    def __init__(
        self, provider_class: Any, section: dict[str, Any], cluster: str, warn: Callable[[str], None]
    ) -> None:
        os.environ.setdefault("RAY_FAKE_CLUSTER", "1")
        super().__init__(provider_class, section, cluster, warn)
        self.traits = Traits(batch=1, listing_lag_s=0)
        # It counts from 1 in each process, and Ray cannot take a node id twice.
        self.provider._next_hex_node_id = lambda: _ID_PREFIX + secrets.token_hex(8)
        self._inherited = self._find_raylets()

    def nodes(self) -> list[Node]:
        nodes = super().nodes()
        for node_id, (raylet, node_type) in list(self._inherited.items()):
            if raylet.is_running():
                nodes.append(Node(node_id, "running", {KIND_TAG: "worker", TYPE_TAG: node_type}))
        # What it gives as an address is the id, which the raylets tell Ray themselves.
        for node in nodes:
            node.addresses = []
        return nodes

    def terminate(self, ids: list[str]) -> None:
        super().terminate([each for each in ids if each not in self._inherited])
        for node_id in self._inherited.keys() & ids:
            raylet, _ = self._inherited[node_id]
            with contextlib.suppress(psutil.NoSuchProcess):
                raylet.terminate()
                for stubborn in psutil.wait_procs([raylet], _STOP_WAIT_S)[1]:
                    stubborn.kill()
            del self._inherited[node_id]

    def _find_raylets(self) -> dict[str, tuple[Any, str]]:
        port = str(self.section.get("gcs_address") or "6379").rpartition(":")[2]
        heads = set(self.provider.non_terminated_nodes({}))
        found = {}
        for process in psutil.process_iter(["name", "cmdline", "environ"]):
            arguments, variables = process.info["cmdline"] or [], process.info["environ"] or {}
            ours = any(each.startswith("--gcs-address=") and each.endswith(f":{port}") for each in arguments)
            node_id = variables.get("RAY_CLOUD_INSTANCE_ID", "")
            if process.info["name"] == "raylet" and ours and node_id.startswith(_ID_PREFIX) and node_id not in heads:
                found[node_id] = process, variables.get("RAY_NODE_TYPE_NAME", "")
        return found
