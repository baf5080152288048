apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: train
spec:
  enableInTreeAutoscaling: false  # for now
  autoscalerOptions:
    image: &ray rayproject/ray:2.54.0
    imagePullPolicy: Always
    env: []
  headGroupSpec:
    rayStartParams: {port: "6380"}
    template: &pod
      spec:
        containers:
        - name: ray
          image: *ray
          resources: {limits: {cpu: 1}}
  workerGroupSpecs:
  - groupName: cpu
    maxReplicas: 4
    template: *pod
---
apiVersion: v1
kind: ConfigMap
metadata: {name: code}
data:
  job.py: |
    print("hello")
