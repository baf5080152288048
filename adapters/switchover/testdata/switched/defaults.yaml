# Every list is left to Ray.
cluster_name: small
provider: {type: gcp, region: us-west1, availability_zone: us-west1-a, project_id: null}
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_enable_autoscaler_v2=1 ray start --head --port=6379 --object-manager-port=8076 --no-monitor --dashboard-host=0.0.0.0
  - ~/.tidelog/bin/tidelog run --detach
head_setup_commands:
  - pip install google-api-python-client==1.7.8
  - ~/.tidelog-0efc14a4/tidelog version && install -D ~/.tidelog-0efc14a4/tidelog ~/.tidelog/bin/tidelog
  - grep -qs /.tidelog/bin ~/.bashrc || printf '\nexport PATH=$HOME/.tidelog/bin:$PATH\n' >> ~/.bashrc
  - ~/.tidelog/bin/tidelog stop --cluster small-observed > /dev/null 2>&1 || true
file_mounts:
  ~/.tidelog-0efc14a4/tidelog: testdata/program
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: added 0/head_start_ray_commands f62c0ee4
# tidelog init: added 0/head_setup_commands 07c02aeb
# tidelog init: added 0/file_mounts empty
