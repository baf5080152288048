"""Names deployments, and recognises what Ray's template derives from a name."""

from __future__ import annotations

import hashlib
import re
import secrets

# Ray has 4, which repeat within a few hundred launches. A repeat overwrites the VMs of the earlier deployment.
_RANDOM_DIGITS = 12
# A VM's name has at most 64 characters, and ends in a dash, the random part and an index of up to three digits.
_LONGEST_STEM = 64 - 1 - _RANDOM_DIGITS - 3
_HASH_DIGITS = 8
_NETWORK_PART = r"-(?:nic|nic-public|ip)\d+"
# Azure names the disks that it makes from an image.
_DISK_PART = r"\d+_(?:OsDisk_\d+|disk\d+|lun_\d+_\d+)_[0-9a-f]{32}"


class Names:
    def __init__(self, cluster: str, unique_id: str) -> None:
        self._unique_id = unique_id
        self._worker = f"ray-{cluster}-worker"
        ours = rf"{re.escape(self._stem(self._worker))}-[0-9a-f]{{{_RANDOM_DIGITS}}}"
        rays = rf"{re.escape(self._worker)}-{re.escape(unique_id)}-[0-9a-f]{{4}}"
        self._deployment = re.compile(f"{ours}|{rays}")
        self._part = re.compile(f"({ours}|{rays})(?:{_NETWORK_PART}|{_DISK_PART})")

    def new_deployment(self, node_name: str | None) -> str:
        return f"{self._stem(node_name or self._worker)}-{secrets.token_hex(_RANDOM_DIGITS // 2)}"

    def is_deployment(self, name: str) -> bool:
        """Whether a deployment is one of this cluster's workers."""
        return bool(self._deployment.fullmatch(name))

    def deployment_of(self, name: str) -> str:
        """Returns the deployment of this cluster's workers that made a NIC, public address or disk, or else ""."""
        match = self._part.fullmatch(name)
        return match[1] if match else ""

    def _stem(self, node_name: str) -> str:
        """The hash keeps clusters apart whose long names begin alike."""
        stem = f"{node_name}-{self._unique_id}"
        if len(stem) <= _LONGEST_STEM:
            return stem
        digest = hashlib.sha256(stem.encode()).hexdigest()[:_HASH_DIGITS]
        return f"{stem[: _LONGEST_STEM - 1 - _HASH_DIGITS]}-{digest}"
