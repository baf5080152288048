cluster_name: scripted
provider:
  type: aws
  region: us-west-2
  tidelog: {outdated_grace_s: 60}
setup_commands: []
head_setup_commands: [
  "pip install boto3",  # for the autoscaler
  ~/.tidelog-0efc14a4/tidelog version && install -D ~/.tidelog-0efc14a4/tidelog ~/.tidelog/bin/tidelog,
  "grep -qs /.tidelog/bin ~/.bashrc || printf '\\nexport PATH=$HOME/.tidelog/bin:$PATH\\n' >> ~/.bashrc",
  ~/.tidelog/bin/tidelog stop --cluster scripted-observed > /dev/null 2>&1 || true
]
head_start_ray_commands:
  - source ~/venv/bin/activate; export AWS_PROFILE=ray; ~/.tidelog/bin/tidelog run --detach /etc/ray/cluster.yaml
  - |
    source ~/venv/bin/activate
    export AWS_PROFILE=ray
    ray stop
    RAY_enable_autoscaler_v2=1 ray start --head \
      --no-monitor
    python job.py
file_mounts:
  ~/.tidelog-0efc14a4/tidelog: testdata/program
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: keeps ray-start-1 " |\n    source ~/venv/bin/activate\n    export AWS_PROFILE=ray\n    ray stop\n    ray start --head \\\n      --autoscaling-config=/etc/ray/cluster.yaml\n    python job.py"
# tidelog init: added 0/file_mounts empty
