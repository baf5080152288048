"""Acts on a cluster as Ray's first autoscaler would: prints its view, after making a worker of each named type."""

import copy
import importlib
import json
import sys
import time
from pathlib import Path

from ray.autoscaler._private import providers, util

sleep = time.sleep
# Ray polls operations five seconds apart.
time.sleep = lambda _: sleep(0.02)

config = importlib.import_module("yaml").safe_load(Path(sys.argv[1]).read_text())
provider = providers._get_node_provider({**config["provider"], "_has_tpus": True}, config["cluster_name"])
node_configs = {name: each["node_config"] for name, each in config["available_node_types"].items()}
hashes = {name: util.hash_launch_conf(each, config["auth"]) for name, each in node_configs.items()}

for name in sys.argv[2:]:
    tags = {
        "ray-node-name": f"ray-{config['cluster_name']}-worker",
        "ray-node-type": "worker",
        "ray-user-node-type": name,
        "ray-node-status": "uninitialized",
        "ray-launch-config": hashes[name],
    }
    (made,) = provider.create_node(copy.deepcopy(node_configs[name]), tags, 1)
    (listed,) = (each for each in provider.non_terminated_nodes({}) if each.endswith(made))
    provider.set_node_tags(listed, {"ray-node-status": "up-to-date"})

view = {}
for node in provider.non_terminated_nodes({"ray-node-type": "worker"}):
    tags = provider.node_tags(node)
    view[node] = {
        "Type": tags["ray-user-node-type"],
        "IP": provider.internal_ip(node),
        "Current": tags["ray-launch-config"] == hashes[tags["ray-user-node-type"]],
    }
    # This fails for an id from which Ray cannot tell the API.
    provider.set_node_tags(node, {"seen-by": "ray"})
print(json.dumps(view))
