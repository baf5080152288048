# A cluster on one machine: each worker is a `ray start` process. `make demo` runs it, and so does
#
#   RAY_enable_autoscaler_v2=1 ray start --head --no-monitor --num-cpus=0
#   tidelog run examples/laptop.yaml
cluster_name: laptop
provider:
  type: process

max_workers: 3
idle_timeout_minutes: 0.2

available_node_types:
  small:
    node_config: {}
    resources: {CPU: 2}
    max_workers: 3
  # Ray takes a worker's word for its resources, so this one needs no real GPU.
  gpu:
    node_config: {}
    resources: {CPU: 2, GPU: 1}
    labels: {accelerator: pretend}
    max_workers: 1
