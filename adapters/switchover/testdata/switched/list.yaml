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
      command:
      - tidelog-entry
      args: []
      image: tidelog:1.0-g1
      volumeMounts:
      - name: tidelog
        mountPath: /var/lib/tidelog
    headGroupSpec: &head
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers: [{name: ray, image: ray}]
          securityContext:
            fsGroup: 100
          volumes:
          - name: tidelog
            persistentVolumeClaim:
              claimName: train-tidelog
- apiVersion: ray.io/v1
  kind: RayCronJob
  metadata: {name: hourly, namespace: ml}
  spec:
    schedule: "@hourly"
    jobTemplate:
      rayClusterSpec:
        headGroupSpec: {rayStartParams: {num-cpus: '0'}, template: {spec: {containers: [{name: ray, image: ray}], volumes: [{name: tidelog, emptyDir: {}}, {name: tidelog-history, persistentVolumeClaim: {claimName: tidelog-history}}], securityContext: {fsGroup: 100}}, metadata: {annotations: {tidelog/settings: "archive: /mnt/history\n"}}}}
        enableInTreeAutoscaling: true
        autoscalerOptions:
          image: tidelog:1.0-g1
          volumeMounts:
          - name: tidelog
            mountPath: /var/lib/tidelog
          - name: tidelog-history
            mountPath: /mnt/history
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: train-tidelog
    namespace: ml
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 10Gi
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: added List:/items/RayCluster:train/spec/autoscalerOptions/image
# tidelog init: changed List:/items/RayCluster:train/spec/autoscalerOptions/command 3f956095 from "  # ours\n      - /bin/bash\n      - -c"
# tidelog init: changed List:/items/RayCluster:train/spec/autoscalerOptions/args empty from " [ray kuberay-autoscaler]"
# tidelog init: added List:/items/PersistentVolumeClaim:train-tidelog d45e7f62
# tidelog init: changed List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/headGroupSpec d2ff66d0 from " *head"
# tidelog init: added List:/items/RayCluster:train/spec/headGroupSpec/template/spec/+securityContext/fsGroup ad573668
# tidelog init: added List:/items/RayCluster:train/spec/headGroupSpec/template/spec/+volumes/tidelog
# tidelog init: added List:/items/RayCluster:train/spec/autoscalerOptions/+volumeMounts/tidelog
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/enableInTreeAutoscaling b5bea41b
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/+autoscalerOptions/image
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/headGroupSpec/template/spec/+volumes/tidelog
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/autoscalerOptions/+volumeMounts/tidelog
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/headGroupSpec/template/+metadata/+annotations/tidelog%2Fsettings 039bde38
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/headGroupSpec/template/spec/+securityContext/fsGroup ad573668
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/headGroupSpec/template/spec/volumes/tidelog-history
# tidelog init: added List:/items/RayCronJob:hourly/spec/jobTemplate/rayClusterSpec/autoscalerOptions/volumeMounts/tidelog-history
