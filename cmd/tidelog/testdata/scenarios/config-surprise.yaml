# The cluster's cap is below a type's, and an edit leaves the file broken. The last good config goes on.
settings: {max_workers: 2, upscaling_speed: 0}
node_types:
  worker: {resources: {CPU: 1}, max_workers: 4}
story:
  - {at: 10s, break_config: "cluster.yaml:7: the file is cut short"}
  - {at: 20s, submit: {resources: {CPU: 1}, count: 4}}
  - {at: 2m, expect: {workers: 2, waiting: {max_workers: 2}, mentions: ["the cluster's max_workers is 2"], finding: config_rejected}}
