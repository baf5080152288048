cluster_name: pods
max_workers: 2
provider:
    type: kubernetes
    namespace: ray
worker_nodes:
    spec:
        containers: [{name: ray, image: ray, resources: {requests: {cpu: 1}}}]
head_setup_commands:
    - ~/.tidelog-0efc14a4/tidelog version && install -D ~/.tidelog-0efc14a4/tidelog ~/.tidelog/bin/tidelog
    - grep -qs /.tidelog/bin ~/.bashrc || printf '\nexport PATH=$HOME/.tidelog/bin:$PATH\n' >> ~/.bashrc
    - ~/.tidelog/bin/tidelog stop --cluster pods-observed > /dev/null 2>&1 || true
head_start_ray_commands: ['ray stop', 'RAY_enable_autoscaler_v2=1 ray start --head --redis-port=6379 --no-monitor', ~/.tidelog/bin/tidelog run --detach]
file_mounts:
    ~/.tidelog-0efc14a4/tidelog: testdata/program
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: changed 0/head_setup_commands empty from ""
# tidelog init: added 0/file_mounts empty
