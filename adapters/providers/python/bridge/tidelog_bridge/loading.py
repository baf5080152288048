"""Finds the provider's class, and the driver for it."""

from __future__ import annotations

import importlib
from typing import Any

from ray.autoscaler._private.providers import _get_node_provider_cls

from tidelog_bridge.driver import Driver

# A driver's module imports its cloud's SDK, so only the one that is needed is loaded.
_DRIVERS = {
    "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider": "fake.FakeDriver",
    "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeDockerProvider": "driver.Driver",
    "ray.autoscaler._private.gcp.node_provider.GCPNodeProvider": "gcp.GcpDriver",
    "ray.autoscaler._private._azure.node_provider.AzureNodeProvider": "azure.AzureDriver",
}


def load(section: dict[str, Any]) -> tuple[Any, type[Driver]]:
    provider_class = _get_node_provider_cls(section)
    ancestors = (f"{each.__module__}.{each.__name__}" for each in getattr(provider_class, "__mro__", ()))
    module, name = next((_DRIVERS[each] for each in ancestors if each in _DRIVERS), "driver.Driver").split(".")
    return provider_class, getattr(importlib.import_module(f"tidelog_bridge.{module}"), name)
