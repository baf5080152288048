cluster_name: shared
metadata:
  base: &base
    initialization_commands: [uptime]
    file_mounts: &mounts {/data: /tmp}
  start: &start conda activate ml && ray start --head --autoscaling-config ~/ray_bootstrap_config.yaml
<<: *base
provider: {type: local, head_ip: head, worker_ips: [a, b]}
docker: {image: ray, container_name: ray, run_options: &options [--init], head_run_options: *options}
head_setup_commands: &setup
- pip install torch
worker_setup_commands: *setup  # as on the head
head_start_ray_commands: [overridden]
head_start_ray_commands:
- ray stop
- *start
