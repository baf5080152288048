# One archive for all the RayJobs, RayCronJobs and RayServices of a namespace. Each of their clusters gets a folder in it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tidelog-history
spec:
  # Several heads mount it at once, on different machines. Name a storageClassName that allows that, such as NFS.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
---
# Removes the history of clusters that ended over 30 days ago. A running daemon writes to its folder every 10 seconds.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tidelog-history
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          securityContext: {fsGroup: 100}
          containers:
            - name: prune
              image: registry.example.com/tidelog:latest
              command: [find, /mnt/history, -mindepth, "1", -maxdepth, "1", -type, d, -not, -name, lost+found,
                        -mtime, "+30", -exec, rm, -r, "{}", +]
              volumeMounts:
                - {name: history, mountPath: /mnt/history}
          volumes:
            - name: history
              persistentVolumeClaim: {claimName: tidelog-history}
