"""Prints, for each cluster file, what Ray makes of it, or null if Ray refuses it.

Usage: ray_verdict.py CLUSTER_YAML...
"""

import importlib
import json
import sys
from typing import Any

# Neither module is fully typed, so the checker is told to expect anything of them.
yaml: Any = importlib.import_module("yaml")
util: Any = importlib.import_module("ray.autoscaler._private.util")


def verdict(path: str) -> Any:
    with open(path) as file:
        written = yaml.safe_load(file)
    try:
        config = util.prepare_config(written)
        util.validate_config(config)
    except Exception as error:
        print(f"{path}: {error!r}", file=sys.stderr)
        return None
    return config


print(json.dumps({path: verdict(path) for path in sys.argv[1:]}))
