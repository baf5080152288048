"""Prints the tags that Ray's first autoscaler expects on a worker of one type."""

import importlib
import json
import sys
from pathlib import Path

util = importlib.import_module("ray.autoscaler._private.util")
names = importlib.import_module("ray.autoscaler.tags")

node_type = sys.argv[1]
config = json.loads((Path.home() / "ray_bootstrap_config.yaml").read_text())
runtime, contents = util.hash_runtime_conf(
    config["file_mounts"],
    config["cluster_synced_files"],
    [config["worker_setup_commands"], config["worker_start_ray_commands"]],
    generate_file_mounts_contents_hash=True,
)
node_config = config["available_node_types"][node_type]["node_config"]
tags = {
    "Name": f"ray-{config['cluster_name']}-worker",
    names.TAG_RAY_CLUSTER_NAME: config["cluster_name"],
    names.TAG_RAY_NODE_KIND: names.NODE_KIND_WORKER,
    names.TAG_RAY_USER_NODE_TYPE: node_type,
    names.TAG_RAY_NODE_STATUS: names.STATUS_UP_TO_DATE,
    names.TAG_RAY_LAUNCH_CONFIG: util.hash_launch_conf(node_config, config["auth"]),
    names.TAG_RAY_RUNTIME_CONFIG: runtime,
    names.TAG_RAY_FILE_MOUNTS_CONTENTS: contents,
}
print(json.dumps(tags))
