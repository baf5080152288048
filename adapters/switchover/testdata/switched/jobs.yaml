apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: nightly
  annotations:
    tidelog/settings: |
      # Machines are slow to come.
      blocked_timeout_s: 120
      archive: /mnt/history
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
            - name: tidelog-log
              emptyDir: {}
            - name: tidelog-history
              persistentVolumeClaim:
                claimName: tidelog-history
    enableInTreeAutoscaling: true
    autoscalerOptions:
      image: tidelog:1.0-g1
      volumeMounts:
        - name: tidelog-log
          mountPath: /var/lib/tidelog
        - name: tidelog-history
          mountPath: /mnt/history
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
          volumes:
            - name: tidelog
              emptyDir: {}
            - name: tidelog-history
              persistentVolumeClaim:
                claimName: tidelog-history
          securityContext:
            fsGroup: 100
        metadata:
          annotations:
            tidelog/settings: |
              archive: /mnt/history
    autoscalerOptions:
      image: tidelog:1.0-g1
      volumeMounts:
        - name: tidelog
          mountPath: /var/lib/tidelog
        - name: tidelog-history
          mountPath: /mnt/history
# tidelog init: --undo reads these lines, and removes them.
# tidelog init: added RayJob:nightly/spec/rayClusterSpec/enableInTreeAutoscaling b5bea41b
# tidelog init: added RayJob:nightly/spec/rayClusterSpec/+autoscalerOptions/image
# tidelog init: added RayJob:nightly/spec/rayClusterSpec/headGroupSpec/template/spec/volumes/tidelog-log
# tidelog init: added RayJob:nightly/spec/rayClusterSpec/autoscalerOptions/+volumeMounts/tidelog-log
# tidelog init: changed RayJob:nightly/metadata/annotations/tidelog%2Fsettings 844e2df2 from " |\n      # Machines are slow to come.\n      blocked_timeout_s: 120"
# tidelog init: added RayJob:nightly/spec/rayClusterSpec/headGroupSpec/template/spec/volumes/tidelog-history
# tidelog init: added RayJob:nightly/spec/rayClusterSpec/autoscalerOptions/volumeMounts/tidelog-history
# tidelog init: added RayService:greeter/spec/rayClusterConfig/+autoscalerOptions/image
# tidelog init: added RayService:greeter/spec/rayClusterConfig/headGroupSpec/template/spec/+volumes/tidelog
# tidelog init: added RayService:greeter/spec/rayClusterConfig/autoscalerOptions/+volumeMounts/tidelog
# tidelog init: added RayService:greeter/spec/rayClusterConfig/headGroupSpec/template/+metadata/+annotations/tidelog%2Fsettings 039bde38
# tidelog init: added RayService:greeter/spec/rayClusterConfig/headGroupSpec/template/spec/+securityContext/fsGroup ad573668
# tidelog init: added RayService:greeter/spec/rayClusterConfig/headGroupSpec/template/spec/volumes/tidelog-history
# tidelog init: added RayService:greeter/spec/rayClusterConfig/autoscalerOptions/volumeMounts/tidelog-history
