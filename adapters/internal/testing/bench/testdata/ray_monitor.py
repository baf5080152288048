"""Run one of Ray's own autoscalers on its fake provider, and print the time of each provider call.

Usage: ray_monitor.py MODULE [the monitor's arguments]
"""

import runpy
import sys
import time
from typing import Any

from ray.autoscaler._private import providers
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


def announce(method: str, word: str) -> None:
    original = getattr(FakeMultiNodeProvider, method)

    def announced(*args: Any, **kwargs: Any) -> Any:
        print(word, time.time(), file=sys.__stdout__, flush=True)
        return original(*args, **kwargs)

    setattr(FakeMultiNodeProvider, method, announced)


announce("create_node_with_resources_and_labels", "launch")
announce("terminate_node", "terminate")
# Some builds of Ray lack the file of this provider's defaults. The config is complete without it.
providers._DEFAULT_CONFIGS["fake_multinode"] = providers._load_read_only_defaults_config
runpy.run_module(sys.argv.pop(1), run_name="__main__")
