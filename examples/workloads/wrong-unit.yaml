# 400m is 0.4 bytes. The API server accepts it, and the kubelet evicts every run.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: registry.example/report:1
              resources:
                limits:
                  ephemeral-storage: 400m
