"""Looks nodes' addresses up without letting one node hold a listing up."""

from __future__ import annotations

import math
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

_WAIT_FOR_ONE_S = 0.5
_WAIT_FOR_ALL_S = 10.0
_REFRESH_S = 60.0
_BOOT_S = 120.0


@dataclass
class _Entry:
    address: str = ""
    asked: float = 0.0
    lookup: threading.Thread | None = None
    warn_at: float = field(default_factory=lambda: time.monotonic() + _BOOT_S)


class Addresses:
    """Some providers' internal_ip raises until a node has booted, and others' waits for that."""

    def __init__(self, internal_ip: Callable[[str], object], on_threads: bool, warn: Callable[[str], None]) -> None:
        self._internal_ip = internal_ip
        self._on_threads = on_threads
        self._warn = warn
        self._entries: dict[str, _Entry] = {}

    def of(self, ids: list[str]) -> dict[str, str]:
        """Returns the last known address of each listed node, or "", and forgets all other nodes."""
        self._entries = {each: self._entries.get(each) or _Entry() for each in ids}
        began = time.monotonic()
        # Those without an address come first, and among them the one that has waited longest.
        for node_id, entry in sorted(self._entries.items(), key=lambda item: (bool(item[1].address), item[1].asked)):
            if not self._on_threads:
                self._look_up(node_id, entry)
            elif time.monotonic() - began < _WAIT_FOR_ALL_S and self._is_due(entry):
                entry.asked = time.monotonic()
                entry.lookup = threading.Thread(target=self._look_up, args=(node_id, entry), daemon=True)
                entry.lookup.start()
                entry.lookup.join(_WAIT_FOR_ONE_S)
        return {node_id: entry.address for node_id, entry in self._entries.items()}

    @staticmethod
    def _is_due(entry: _Entry) -> bool:
        if entry.lookup and entry.lookup.is_alive():
            return False
        return not entry.address or time.monotonic() - entry.asked > _REFRESH_S

    def _look_up(self, node_id: str, entry: _Entry) -> None:
        try:
            address = self._internal_ip(node_id)
        except Exception as error:
            traceback.print_exc()
            if not entry.address and time.monotonic() > entry.warn_at:
                entry.warn_at = math.inf
                self._warn(f"node {node_id} has no address, as internal_ip raises {type(error).__name__}: {error}")
        else:
            entry.address = entry.address if address is None else str(address)
