---
cluster_name: boxed
provider:
    type: azure
    location: westus2

docker:
    image: "rayproject/ray:2.54.0"
    container_name: ray
    head_run_options:
        - --volume $HOME/tidelog-logs:/var/lib/tidelog
        - --env XDG_STATE_HOME=/var/lib
    # head_image: another

file_mounts: {
#    "/remote": "/local",
    ~/.tidelog-0efc14a4/tidelog: testdata/program
}

head_setup_commands:   # nothing yet
    - ~/.tidelog-0efc14a4/tidelog version && install -D ~/.tidelog-0efc14a4/tidelog ~/.tidelog/bin/tidelog
    - grep -qs /.tidelog/bin ~/.bashrc || printf '\nexport PATH=$HOME/.tidelog/bin:$PATH\n' >> ~/.bashrc
    - ~/.tidelog/bin/tidelog stop --cluster boxed-observed > /dev/null 2>&1 || true
head_start_ray_commands:
    - ray stop
    - >-
      ulimit -n 65536;
      RAY_enable_autoscaler_v2=1 ray start
      --head
      --no-monitor
      --port=6380
    - ~/.tidelog/bin/tidelog run --detach --ray-address 127.0.0.1:6380
initialization_commands:
    - touch ~/.sudo_as_admin_successful
    - mkdir -p -m 1777 $HOME/tidelog-logs

# The end.
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: added 0/initialization_commands 36ae71b9
# tidelog init: added 0/docker/head_run_options empty
