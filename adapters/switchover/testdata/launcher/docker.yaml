---
cluster_name: boxed
provider:
    type: azure
    location: westus2

docker:
    image: "rayproject/ray:2.54.0"
    container_name: ray
    # head_image: another

file_mounts: {
#    "/remote": "/local",
}

head_setup_commands: []   # nothing yet
head_start_ray_commands:
    - ray stop
    - >-
      ulimit -n 65536;
      ray start
      --head
      --autoscaling-config=~/ray_bootstrap_config.yaml
      --port=6380

# The end.
