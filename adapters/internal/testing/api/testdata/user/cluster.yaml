cluster_name: garage
provider: {type: external, module: garage.Provider}
auth: {ssh_user: ray}
head_node_type: head
available_node_types:
  head: {resources: {CPU: 1}, node_config: {}}
  desktop: {resources: {CPU: 1}, node_config: {}, min_workers: 2, max_workers: 2}
worker_start_ray_commands: [ray stop, "ray start --address=$RAY_HEAD_IP:6379"]
