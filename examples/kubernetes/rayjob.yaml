# A RayJob whose history outlives its cluster. Apply history.yaml first.
# For a RayCronJob, put this spec under spec.jobTemplate.
apiVersion: v1
kind: ConfigMap
metadata:
  name: squares-code
data:
  squares.py: |
    import ray

    @ray.remote(num_cpus=1)
    def square(n: int) -> int:
        return n * n

    print(ray.get([square.remote(n) for n in range(2)]))
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: squares
spec:
  entrypoint: python /mnt/code/squares.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      image: registry.example.com/tidelog:latest
      volumeMounts:
        - {name: tidelog, mountPath: /var/lib/tidelog}
        - {name: history, mountPath: /mnt/history}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        metadata:
          annotations:
            tidelog/settings: |
              archive: /mnt/history
        spec:
          # Lets the image's user write to the volumes.
          securityContext: {fsGroup: 100}
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                limits: {cpu: 1, memory: 4Gi}
              volumeMounts:
                - {name: code, mountPath: /mnt/code}
          volumes:
            - name: tidelog
              emptyDir: {}
            - name: history
              persistentVolumeClaim: {claimName: tidelog-history}
            - name: code
              configMap: {name: squares-code}
    workerGroupSpecs:
      - groupName: cpu
        maxReplicas: 10
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.54.0
                resources:
                  limits: {cpu: 1, memory: 2Gi}
