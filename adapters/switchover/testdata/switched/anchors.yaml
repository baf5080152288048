cluster_name: shared
metadata:
  base: &base
    initialization_commands: [uptime]
    file_mounts: &mounts {/data: /tmp}
  start: &start conda activate ml && ray start --head --autoscaling-config ~/ray_bootstrap_config.yaml
<<: *base
provider: {type: local, head_ip: head, worker_ips: [a, b]}
docker: {image: ray, container_name: ray, run_options: &options [--init], head_run_options: [--init, '--volume $HOME/tidelog-logs:/var/lib/tidelog', --env XDG_STATE_HOME=/var/lib]}
head_setup_commands: &setup
- pip install torch
- ~/.tidelog-0efc14a4/tidelog version && install -D ~/.tidelog-0efc14a4/tidelog ~/.tidelog/bin/tidelog
- grep -qs /.tidelog/bin ~/.bashrc || printf '\nexport PATH=$HOME/.tidelog/bin:$PATH\n' >> ~/.bashrc
- ~/.tidelog/bin/tidelog stop --cluster shared-observed > /dev/null 2>&1 || true
worker_setup_commands: [pip install torch]  # as on the head
head_start_ray_commands: [overridden]
head_start_ray_commands:
- ray stop
- conda activate ml && RAY_enable_autoscaler_v2=1 ray start --head --no-monitor
- conda activate ml; ~/.tidelog/bin/tidelog run --detach
file_mounts:
  /data: /tmp
  ~/.tidelog-0efc14a4/tidelog: testdata/program
initialization_commands:
- uptime
- mkdir -p -m 1777 $HOME/tidelog-logs
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: keeps ray-start-1 " conda activate ml && ray start --head --autoscaling-config ~/ray_bootstrap_config.yaml"
# tidelog init: changed 0/head_start_ray_commands/1 1a26d58d from " *start"
# tidelog init: changed 0/worker_setup_commands 4767cca7 from " *setup"
# tidelog init: added 0/file_mounts 77ebadc7
# tidelog init: added 0/initialization_commands a1e8949e
# tidelog init: changed 0/docker/head_run_options c6fd57b1 from " *options"
