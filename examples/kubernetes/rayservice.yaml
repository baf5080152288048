# A RayService that can be upgraded while it serves. Apply history.yaml first.
# The old head and the new one then run at once, each with its own data directory and its own folder in the archive.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter-code
data:
  greeter.py: |
    from ray import serve

    @serve.deployment(ray_actor_options={"num_cpus": 1})
    def greet() -> str:
        return "hello"

    app = greet.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
spec:
  serveConfigV2: |
    applications:
      - {name: greeter, import_path: "greeter:app"}
  rayClusterConfig:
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
              env: [{name: PYTHONPATH, value: /mnt/code}]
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
              configMap: {name: greeter-code}
    workerGroupSpecs:
      - groupName: cpu
        maxReplicas: 10
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.54.0
                env: [{name: PYTHONPATH, value: /mnt/code}]
                resources:
                  limits: {cpu: 1, memory: 2Gi}
                volumeMounts:
                  - {name: code, mountPath: /mnt/code}
            volumes:
              - name: code
                configMap: {name: greeter-code}
