# A RayCluster that tidelog scales, with its log in a NATS cluster. It needs the secret:
#   kubectl create secret generic tidelog-nats --from-file=user.creds
# --nats-assume-sync states that every server has `sync_interval: always`. History beyond what the stream
# keeps is in the archive, so name your bucket, and give the pod credentials for it.
# The stream outlives the cluster, so jobs and services are better off with the archive alone.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo-nats
  annotations:
    tidelog/settings: |
      archive: s3://your-bucket/tidelog-history
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    image: registry.example.com/tidelog:latest
    env:
      - name: TIDELOG_FLAGS
        value: --nats nats://nats.nats.svc:4222 --nats-creds /mnt/nats/user.creds --nats-assume-sync
    volumeMounts:
      - {name: nats, mountPath: /mnt/nats, readOnly: true}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            resources:
              limits: {cpu: 1, memory: 4Gi}
        volumes:
          - name: nats
            secret: {secretName: tidelog-nats}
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
