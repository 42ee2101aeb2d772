# No disk request, and a tmpfs that may grow as large as the memory limit.
apiVersion: v1
kind: Pod
metadata:
  name: undeclared
spec:
  containers:
    - name: app
      image: registry.example/app:1
      resources:
        limits:
          memory: 256Mi
      volumeMounts:
        - { name: shm, mountPath: /dev/shm }
  volumes:
    - name: shm
      emptyDir:
        medium: Memory
