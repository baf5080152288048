# A RayCluster that tidelog scales, with its log on a volume that outlives the head pod.
# Only one head can mount this claim, so see rayservice.yaml for a RayService, and rayjob.yaml for jobs.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: demo-tidelog
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo
  annotations:
    tidelog/settings: |
      blocked_timeout_s: 120
      node_types:
        spot: {priority: 1}
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    image: registry.example.com/tidelog:latest
    idleTimeoutSeconds: 60
    volumeMounts:
      - {name: tidelog, mountPath: /var/lib/tidelog}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        # Lets the image's user write to the volume.
        securityContext: {fsGroup: 100}
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              limits: {cpu: 1, memory: 4Gi}
        volumes:
          - name: tidelog
            persistentVolumeClaim: {claimName: demo-tidelog}
  workerGroupSpecs:
    - groupName: spot
      maxReplicas: 10
      template:
        spec:
          nodeSelector: {example.com/pool: spot}
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                limits: {cpu: 1, memory: 2Gi}
    - groupName: steady
      maxReplicas: 10
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              resources:
                limits: {cpu: 1, memory: 2Gi}
