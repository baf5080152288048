"""Scale from zero and back, again and again, and print when each task was submitted, seen as demand, and done."""

import os
import random
import time

import ray
from ray.autoscaler.v2.sdk import get_cluster_resource_state

ray.init()
gcs = ray._private.worker.global_worker.gcs_client
now = ray.remote(lambda: time.time())
phases = random.Random(1)
for _ in range(int(os.environ["TRIALS"])):
    time.sleep(2 + phases.uniform(0, float(os.environ["PERIOD"])))
    submitted = time.time()
    result = now.remote()
    while not get_cluster_resource_state(gcs).pending_resource_requests and time.time() < submitted + 5:
        time.sleep(0.01)
    visible = time.time()
    print("trial", submitted, visible, ray.get(result), flush=True)
    while sum(node["Alive"] for node in ray.nodes()) > 1:
        time.sleep(0.1)
    # Ray's second autoscaler terminates a round after it has drained.
    time.sleep(float(os.environ["PERIOD"]))
time.sleep(2)
