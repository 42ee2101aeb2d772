# The containers add up to 1000Mi, but the init container makes the pod's limit 2Gi.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      initContainers:
        - name: setup
          image: registry.example/setup:1
          resources:
            limits:
              ephemeral-storage: 2Gi
      containers:
        - name: app
          image: registry.example/app:1
          resources:
            limits:
              ephemeral-storage: 500Mi
          volumeMounts:
            - { name: work, mountPath: /scratch }
        - name: helper
          image: registry.example/helper:1
          resources:
            limits:
              ephemeral-storage: 500Mi
      volumes:
        - name: work
          emptyDir: {}
