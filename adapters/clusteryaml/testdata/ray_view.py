"""Prints the file that `ray up` would leave on the head, and Ray's hashes of it.

Usage: ray_view.py CLUSTER_YAML
"""

import importlib
import json
import sys
from typing import Any

# Neither module is fully typed, so the checker is told to expect anything of them.
yaml: Any = importlib.import_module("yaml")
util: Any = importlib.import_module("ray.autoscaler._private.util")

OLD_RAY = tuple(map(int, importlib.import_module("ray").__version__.split(".")[:2])) < (2, 54)


def runtime_hashes(config: dict[str, Any]) -> tuple[str, str]:
    runtime, contents = util.hash_runtime_conf(
        config["file_mounts"],
        config["cluster_synced_files"],
        [config["worker_setup_commands"], config["worker_start_ray_commands"]],
        generate_file_mounts_contents_hash=True,
    )
    return runtime, contents


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        prepared = util.prepare_config(yaml.safe_load(file))
    bootstrap = json.dumps({**prepared, "no_restart": False})
    # Both autoscalers read the JSON as YAML, and the second prepares it once more.
    config = yaml.safe_load(bootstrap)
    util.validate_config(config)
    runtime, contents = runtime_hashes(config)
    # Before its second autoscaler ran on listed hosts, Ray refused to prepare their file twice.
    again = config if config["provider"]["type"] == "local" and OLD_RAY else util.prepare_config(config)
    view = {
        "Bootstrap": bootstrap,
        "Runtime": runtime,
        "RuntimeV2": runtime_hashes(again)[0],
        "Contents": contents,
        "Types": {
            name: {
                "Launch": util.hash_launch_conf(entry["node_config"], config["auth"]),
                "Min": entry["min_workers"],
                "Max": entry["max_workers"],
            }
            for name, entry in config["available_node_types"].items()
        },
    }
    print(json.dumps(view))


if __name__ == "__main__":
    main()
