# KubeRay 1.5 has neither RayCronJob nor the autoscaler's command.
apiVersion: v1
kind: List
items:
- apiVersion: ray.io/v1
  kind: RayCluster
  metadata: {name: train, namespace: ml}
  spec:
    enableInTreeAutoscaling: true
    autoscalerOptions:
      command:  # ours
      - /bin/bash
      - -c
      args: [ray kuberay-autoscaler]
    headGroupSpec: &head
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers: [{name: ray, image: ray}]
- apiVersion: ray.io/v1
  kind: RayCronJob
  metadata: {name: hourly, namespace: ml}
  spec:
    schedule: "@hourly"
    jobTemplate:
      rayClusterSpec:
        headGroupSpec: *head
