# Plain pods, without KubeRay: a head pod with tidelog beside Ray, its role, and the cluster file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tidelog
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidelog
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tidelog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidelog}
subjects:
  - {kind: ServiceAccount, name: tidelog}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: plain-tidelog
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain-cluster
data:
  cluster.yaml: |
    cluster_name: plain
    max_workers: 10
    idle_timeout_minutes: 1
    provider: {type: kubernetes, namespace: default}
    worker_nodes:
      metadata: {generateName: plain-worker-}
      spec:
        restartPolicy: Never
        containers:
          - name: ray
            image: rayproject/ray:2.54.0
            command: [sleep, infinity]
            resources:
              requests: {cpu: 1, memory: 2Gi}
    worker_start_ray_commands:
      - ray stop
      - ray start --address=$RAY_HEAD_IP:6379
---
apiVersion: v1
kind: Pod
metadata:
  name: plain-head
  labels: {ray-cluster-name: plain, ray-node-type: head}
spec:
  serviceAccountName: tidelog
  # Lets the image's user write to the volume.
  securityContext: {fsGroup: 100}
  containers:
    - name: ray
      image: rayproject/ray:2.54.0
      command: [ray, start, --head, --no-monitor, --num-cpus=0, --block]
      # Without it the dashboard shows no cluster status if it asks before tidelog's first report.
      env: [{name: RAY_enable_autoscaler_v2, value: "1"}]
      resources:
        limits: {cpu: 1, memory: 4Gi}
      volumeMounts:
        - {name: ray-logs, mountPath: /tmp/ray}
    - name: autoscaler
      image: registry.example.com/tidelog:latest
      command: [tidelog-entry, /mnt/config/cluster.yaml]
      resources:
        limits: {cpu: 500m, memory: 512Mi}
      volumeMounts:
        - {name: ray-logs, mountPath: /tmp/ray}
        - {name: config, mountPath: /mnt/config}
        - {name: tidelog, mountPath: /var/lib/tidelog}
  volumes:
    - name: ray-logs
      emptyDir: {}
    - name: config
      configMap: {name: plain-cluster}
    - name: tidelog
      persistentVolumeClaim: {claimName: plain-tidelog}
