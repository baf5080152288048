cluster_name: scripted
provider:
  type: aws
  region: us-west-2
  tidelog: {outdated_grace_s: 60}
setup_commands: []
head_setup_commands: [
  "pip install boto3"  # for the autoscaler
]
head_start_ray_commands:
  - |
    source ~/venv/bin/activate
    export AWS_PROFILE=ray
    ray stop
    ray start --head \
      --autoscaling-config=/etc/ray/cluster.yaml
    python job.py
