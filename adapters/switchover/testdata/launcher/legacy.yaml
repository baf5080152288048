cluster_name: pods
max_workers: 2
provider:
    type: kubernetes
    namespace: ray
worker_nodes:
    spec:
        containers: [{name: ray, image: ray, resources: {requests: {cpu: 1}}}]
head_setup_commands:
head_start_ray_commands: ['ray stop', 'ray start --head --redis-port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml']
