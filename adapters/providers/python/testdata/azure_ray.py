"""Uses Ray's own provider class as its first autoscaler does: azure_ray.py CONFIG launch|list."""

import importlib
import json
import sys
from pathlib import Path

providers = importlib.import_module("ray.autoscaler._private.providers")
util = importlib.import_module("ray.autoscaler._private.util")

config = json.loads(Path(sys.argv[1]).read_text())
provider = providers._get_node_provider(config["provider"], config["cluster_name"])
node_config = config["available_node_types"]["spot"]["node_config"]
launch_hash = util.hash_launch_conf(node_config, config["auth"])

if sys.argv[2] == "launch":
    tags = {
        "ray-node-name": f"ray-{config['cluster_name']}-worker",
        "ray-node-type": "worker",
        "ray-node-status": "uninitialized",
        "ray-user-node-type": "spot",
        "ray-launch-config": launch_hash,
    }
    provider.create_node(node_config, tags, 2)
    provider.set_node_tags(min(provider.non_terminated_nodes({})), {"ray-node-status": "up-to-date"})

accepted = {"ray-node-type": "worker", "ray-user-node-type": "spot", "ray-launch-config": launch_hash}
print(json.dumps({each: provider.internal_ip(each) for each in provider.non_terminated_nodes(accepted)}))
