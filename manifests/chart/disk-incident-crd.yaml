apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: diskincidents.usage.ephemeral-guard
  labels:
    app.kubernetes.io/name: ephemeral-guard-monitor
  # Deleting the definition would delete all history, so Helm, Argo CD and Flux leave it when the monitor goes.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: usage.ephemeral-guard
  scope: Cluster
  names:
    kind: DiskIncident
    listKind: DiskIncidentList
    plural: diskincidents
    singular: diskincident
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Node, type: string, jsonPath: .spec.node}
        - {name: Signal, type: string, jsonPath: .status.disk.signal}
        - {name: Evictions, type: integer, jsonPath: .status.evictionCount}
        - {name: Start, type: string, jsonPath: .status.start}
        - {name: End, type: string, jsonPath: .status.end}
      schema:
        openAPIV3Schema:
          description: One spell of disk pressure on one node, as the ephemeral-guard monitor saw it.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [node]
              properties:
                node: {type: string, maxLength: 253}
            status:
              type: object
              properties:
                start: {type: string, format: date-time}
                end:
                  description: When the disk had room again. The kubelet reports DiskPressure for five minutes longer.
                  type: string
                  format: date-time
                evictionCount: {type: integer, minimum: 0}
                evicted:
                  description: The first pods that were evicted, in order.
                  type: array
                  maxItems: 50
                  items:
                    type: object
                    properties:
                      namespace: {type: string, maxLength: 63}
                      name: {type: string, maxLength: 253}
                      workload: {type: string, maxLength: 400}
                      uid: {type: string, maxLength: 64}
                      time: {type: string, format: date-time}
                      usedBytes: {type: integer, format: int64, minimum: 0}
                      requestBytes: {type: integer, format: int64, minimum: 0}
                hostPathWriters:
                  description: Pods with writable hostPath volumes. Nothing measures what they wrote there.
                  type: array
                  maxItems: 20
                  items:
                    type: object
                    properties:
                      namespace: {type: string, maxLength: 63}
                      name: {type: string, maxLength: 253}
                      workload: {type: string, maxLength: 400}
                      paths:
                        type: array
                        maxItems: 4
                        items: {type: string, maxLength: 500}
                disk:
                  description: What filled the disk. Absent if the kubelet could not be read. Amounts are inodes if the signal counts them, and otherwise bytes.
                  type: object
                  properties:
                    signal: {type: string, maxLength: 64}
                    threshold: {type: integer, format: int64, minimum: 0}
                    unrequested:
                      description: What all pods used above their requests.
                      type: integer
                      format: int64
                      minimum: 0
                    before:
                      description: The parts of the disk before the pressure. Other is hostPath volumes and the system.
                      type: object
                      properties:
                        time: {type: string, format: date-time}
                        capacity: {type: integer, format: int64, minimum: 0}
                        pods: {type: integer, format: int64, minimum: 0}
                        images: {type: integer, format: int64, minimum: 0}
                        other: {type: integer, format: int64, minimum: 0}
                        free: {type: integer, format: int64, minimum: 0}
                    worst:
                      description: The same when the least was free.
                      type: object
                      properties:
                        time: {type: string, format: date-time}
                        capacity: {type: integer, format: int64, minimum: 0}
                        pods: {type: integer, format: int64, minimum: 0}
                        images: {type: integer, format: int64, minimum: 0}
                        other: {type: integer, format: int64, minimum: 0}
                        free: {type: integer, format: int64, minimum: 0}
                    pods:
                      description: The pods that were largest, grew most since before, or were furthest above their requests.
                      type: array
                      maxItems: 16
                      items:
                        type: object
                        properties:
                          namespace: {type: string, maxLength: 63}
                          name: {type: string, maxLength: 253}
                          workload: {type: string, maxLength: 400}
                          used: {type: integer, format: int64, minimum: 0}
                          grown: {type: integer, format: int64, minimum: 0}
                          unrequested: {type: integer, format: int64, minimum: 0}
                          inferred:
                            description: Whether its use was worked out from what its eviction freed.
                            type: boolean
