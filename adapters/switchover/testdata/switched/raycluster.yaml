apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: train
spec:
  enableInTreeAutoscaling: true  # for now
  autoscalerOptions:
    image: tidelog:1.0-g1
    imagePullPolicy: IfNotPresent
    env:
    - name: TIDELOG_FLAGS
      value: --ray-address=127.0.0.1:6380
    volumeMounts:
    - name: tidelog
      mountPath: /var/lib/tidelog
  headGroupSpec:
    rayStartParams: {port: "6380"}
    template: &pod
      spec:
        containers:
        - name: ray
          image: rayproject/ray:2.54.0
          resources: {limits: {cpu: 1}}
        securityContext:
          fsGroup: 100
        volumes:
        - name: tidelog
          persistentVolumeClaim:
            claimName: train-tidelog
  workerGroupSpecs:
  - groupName: cpu
    maxReplicas: 4
    template: {spec: {containers: [{name: ray, image: 'rayproject/ray:2.54.0', resources: {limits: {cpu: 1}}}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: code}
data:
  job.py: |
    print("hello")
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: train-tidelog
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 10Gi
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: changed RayCluster:train/spec/enableInTreeAutoscaling b5bea41b from " false"
# tidelog init: changed RayCluster:train/spec/headGroupSpec/template/spec/containers/ray/image b2ace548 from " *ray"
# tidelog init: changed RayCluster:train/spec/autoscalerOptions/image from " &ray rayproject/ray:2.54.0"
# tidelog init: changed RayCluster:train/spec/autoscalerOptions/imagePullPolicy 922156c8 from " Always"
# tidelog init: added RayCluster:train/spec/autoscalerOptions/env/TIDELOG_FLAGS a519e7ea
# tidelog init: added PersistentVolumeClaim:train-tidelog 06596db6
# tidelog init: changed RayCluster:train/spec/workerGroupSpecs/cpu/template 8b658288 from " *pod"
# tidelog init: added RayCluster:train/spec/headGroupSpec/template/spec/+securityContext/fsGroup ad573668
# tidelog init: added RayCluster:train/spec/headGroupSpec/template/spec/+volumes/tidelog
# tidelog init: added RayCluster:train/spec/autoscalerOptions/+volumeMounts/tidelog
