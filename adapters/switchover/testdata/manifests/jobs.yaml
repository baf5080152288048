apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: nightly
  annotations:
    tidelog/settings: |
      # Machines are slow to come.
      blocked_timeout_s: 120
spec:
  entrypoint: python job.py
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {fsGroup: 2000}
          containers: [{name: ray, image: ray}]
          volumes:
            - {name: tidelog, emptyDir: {}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: guest}
spec: {entrypoint: python job.py, clusterSelector: {ray.io/cluster: train}}
---
apiVersion: ray.io/v1
kind: RayService
metadata: {name: greeter}
spec:
  rayClusterConfig:
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - {name: ray, image: ray}
