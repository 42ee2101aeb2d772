# Nodes for `ephemeral-guard fit --nodes`. To save a real cluster's: kubectl get nodes,pods -A -o yaml
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: { name: large }
    status:
      allocatable: { cpu: 7820m, memory: 29Gi, ephemeral-storage: 45Gi, pods: 110 }
  - apiVersion: v1
    kind: Node
    metadata: { name: small }
    status:
      allocatable: { cpu: 1900m, memory: 7Gi, ephemeral-storage: 18Gi, pods: 30 }
  - apiVersion: v1
    kind: Node
    metadata: { name: gpu }
    spec:
      taints: [{ key: nvidia.com/gpu, effect: NoSchedule }]
    status:
      allocatable: { cpu: 7820m, memory: 52Gi, ephemeral-storage: 110Gi, pods: 30, nvidia.com/gpu: 1 }
  - apiVersion: v1
    kind: Pod
    metadata: { name: build }
    spec:
      nodeName: small
      containers:
        - name: build
          image: registry.example/build:1
          resources:
            requests: { ephemeral-storage: 17Gi }
