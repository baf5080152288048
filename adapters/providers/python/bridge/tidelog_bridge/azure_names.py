"""Names deployments, and recognises what Ray's template derives from a name."""

from __future__ import annotations

import hashlib
import re
import secrets

# Ray has 4, which repeat within a few hundred launches. A repeat overwrites the VMs of the earlier deployment.
_RANDOM_DIGITS = 12
# A disk's name may have only the first 38 characters of its VM's, and those must show whose it is.
_LONGEST_STEM = 37
_HASH_DIGITS = 8
_NETWORK_PART = r"-(?:nic|nic-public|ip)\d+"
# Azure names the disks that it makes from an image.
_DISK_PART = r"_(?:OsDisk_\d+|disk\d+|lun_\d+_\d+)_[0-9a-f]{32}"


class Names:
    def __init__(self, cluster: str, unique_id: str) -> None:
        self._unique_id = unique_id
        self._worker = f"ray-{cluster}-worker"
        ours = rf"{re.escape(self._stem(self._worker))}-[0-9a-f]{{{_RANDOM_DIGITS}}}"
        rays = rf"{re.escape(self._worker)}-{re.escape(unique_id)}-[0-9a-f]{{4}}"
        self._deployment = re.compile(f"{ours}|{rays}")
        cut = rf"{re.escape(self._stem(self._worker))}-[0-9a-f]{{0,{_RANDOM_DIGITS}}}"
        self._part = re.compile(rf"({ours}|{rays})(?:{_NETWORK_PART}|\d+{_DISK_PART})|({cut}){_DISK_PART}")

    def new_deployment(self, node_name: str | None) -> str:
        return f"{self._stem(node_name or self._worker)}-{secrets.token_hex(_RANDOM_DIGITS // 2)}"

    def is_deployment(self, name: str) -> bool:
        """Whether a deployment is one of this cluster's workers."""
        return bool(self._deployment.fullmatch(name))

    def deployment_of(self, name: str) -> str:
        """Returns the name, or its start, of the deployment of this cluster's workers that made a part, or else ""."""
        match = self._part.fullmatch(name)
        return (match[1] or match[2]) if match else ""

    def _stem(self, node_name: str) -> str:
        """The hash keeps clusters apart whose long names begin alike."""
        stem = f"{node_name}-{self._unique_id}"
        if len(stem) <= _LONGEST_STEM:
            return stem
        digest = hashlib.sha256(stem.encode()).hexdigest()[:_HASH_DIGITS]
        return f"{stem[: _LONGEST_STEM - 1 - _HASH_DIGITS]}-{digest}"
