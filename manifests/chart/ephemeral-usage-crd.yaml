apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ephemeralusages.usage.ephemeral-guard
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
  scope: Namespaced
  names:
    kind: EphemeralUsage
    listKind: EphemeralUsageList
    plural: ephemeralusages
    singular: ephemeralusage
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Workload, type: string, jsonPath: .spec.workload}
        - {name: Peak, type: string, jsonPath: .status.peak}
        - {name: Request, type: string, jsonPath: .status.request}
        - {name: Nearest limit, type: string, jsonPath: .status.nearestLimit}
        - {name: Proposed, type: string, jsonPath: .status.proposal.request}
        - {name: Evictions, type: integer, jsonPath: .status.evictions}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Note, type: string, jsonPath: '.status.notes[0]', priority: 1}
      schema:
        openAPIV3Schema:
          description: The disk use of one workload, as the ephemeral-guard monitor measured it. Delete it to start again.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What is measured.
              type: object
              required: [workload]
              properties:
                workload:
                  description: A kind and name such as Deployment/web, or KEY=VALUE for pods that are grouped by a label.
                  type: string
                  maxLength: 400
            status:
              description: What the monitor measured within the policy's usage.window.
              type: object
              properties:
                peak:
                  description: The most disk that one pod has used, rounded.
                  type: string
                  maxLength: 64
                request:
                  description: The ephemeral-storage request of the newest pod.
                  type: string
                  maxLength: 64
                nearestLimit:
                  description: The limit or sizeLimit that the workload has come closest to, and how close.
                  type: string
                  maxLength: 200
                evictions:
                  description: How many of its pods were evicted for disk use.
                  type: integer
                  minimum: 0
                proposal:
                  description: The requests that the workload needs. Absent when it is withheld; the notes say why.
                  type: object
                  properties:
                    request:
                      description: The request for a whole pod.
                      type: string
                      maxLength: 64
                    containers:
                      description: The request for each container, by name.
                      type: object
                      maxProperties: 32
                      additionalProperties: {type: string, maxLength: 64}
                    headroomPerMille:
                      description: What was added to the peaks, in thousandths.
                      type: integer
                      minimum: 0
                    fitsEveryNode:
                      description: For a DaemonSet, whether each node that it runs on has this much disk unrequested.
                      type: boolean
                withheldProposal:
                  description: The proposal, while pods are not given it.
                  type: object
                  properties:
                    request:
                      description: The request for a whole pod.
                      type: string
                      maxLength: 64
                    containers:
                      description: The request for each container, by name.
                      type: object
                      maxProperties: 32
                      additionalProperties: {type: string, maxLength: 64}
                    headroomPerMille:
                      description: What was added to the peaks, in thousandths.
                      type: integer
                      minimum: 0
                    fitsEveryNode:
                      description: For a DaemonSet, whether each node that it runs on has this much disk unrequested.
                      type: boolean
                leakSuspected:
                  description: Whether a pod's use looks as if it grows without bound.
                  type: boolean
                notes:
                  description: Why the proposal is capped or withheld, and which pods it leaves out.
                  type: array
                  maxItems: 8
                  items: {type: string, maxLength: 500}
                jumps:
                  description: The highest occasions on which a pod used over twice what is believed. A second one is believed.
                  type: array
                  maxItems: 8
                  items:
                    type: object
                    properties:
                      uid: {type: string, maxLength: 64}
                      pod: {type: string, maxLength: 253}
                      start: {type: string, format: date-time}
                      end: {type: string, format: date-time}
                      chargedBytes:
                        type: object
                        maxProperties: 32
                        additionalProperties: {type: integer, format: int64, minimum: 0}
                      ended: {type: boolean}
                      leak: {type: boolean}
                      growth:
                        type: object
                        properties:
                          highBytes: {type: integer, format: int64, minimum: 0}
                          rises: {type: integer, format: int64, minimum: 0}
                          since: {type: string, format: date-time}
                          roseAt: {type: string, format: date-time}
                          pauseMilliseconds: {type: integer, format: int64, minimum: 0}
                          pauseBytes: {type: integer, format: int64, minimum: 0}
                rise:
                  description: How the use of most pods has risen above what is believed. It is believed once it levels off.
                  type: object
                  properties:
                    highBytes: {type: integer, format: int64, minimum: 0}
                    rises: {type: integer, format: int64, minimum: 0}
                    since: {type: string, format: date-time}
                    roseAt: {type: string, format: date-time}
                    pauseMilliseconds: {type: integer, format: int64, minimum: 0}
                    pauseBytes: {type: integer, format: int64, minimum: 0}
                buckets:
                  description: The peaks of each period, oldest first. A bucket is dropped when its start leaves the window.
                  type: array
                  maxItems: 20
                  items:
                    type: object
                    properties:
                      start:
                        description: When the period starts.
                        type: string
                        format: date-time
                      firstSample:
                        description: When the workload was first measured in the period.
                        type: string
                        format: date-time
                      lastSample:
                        description: The last measurement before the bucket was written.
                        type: string
                        format: date-time
                      podBytes:
                        description: The most disk that one pod used.
                        type: integer
                        format: int64
                        minimum: 0
                      containerBytes:
                        description: The peak of each container's writable layer and logs, by name.
                        type: object
                        maxProperties: 32
                        additionalProperties: {type: integer, format: int64, minimum: 0}
                      volumeBytes:
                        description: The peak of each emptyDir, on disk or in memory, by name.
                        type: object
                        maxProperties: 32
                        additionalProperties: {type: integer, format: int64, minimum: 0}
                      chargedBytes:
                        description: What the proposal rests on, for each container. It is the believed use, and up to as much again.
                        type: object
                        maxProperties: 32
                        additionalProperties: {type: integer, format: int64, minimum: 0}
                      believedBytes:
                        description: The use of each container that is known to be normal. Absent where that equals chargedBytes.
                        type: object
                        maxProperties: 32
                        additionalProperties: {type: integer, format: int64, minimum: 0}
                      unrotatedLogBytes:
                        description: The most logs that one container held, where that was far more than rotation should keep.
                        type: integer
                        format: int64
                        minimum: 0
                      runs:
                        description: How many runs had ended so far. Absent from the thirtieth on, and for pods that never end.
                        type: integer
                        minimum: 0
                      smallestNodeBytes:
                        description: The allocatable disk of the smallest node that the workload ran on.
                        type: integer
                        format: int64
                        minimum: 0
                      evictionCount:
                        description: How many pods were evicted for disk use.
                        type: integer
                        minimum: 0
                      evictions:
                        description: The latest of those evictions.
                        type: array
                        maxItems: 8
                        items:
                          type: object
                          properties:
                            uid:
                              description: The pod's UID.
                              type: string
                              maxLength: 64
                            time:
                              description: When it was evicted.
                              type: string
                              format: date-time
                            cause:
                              description: The kind of limit that it passed, or node-pressure.
                              type: string
                              enum: [pod, container, emptyDir, node-pressure]
                            name:
                              description: The container or volume whose limit it passed.
                              type: string
                              maxLength: 253
                            limitBytes:
                              description: That limit.
                              type: integer
                              format: int64
                              minimum: 0
                            pod: {type: string, maxLength: 253}
                            node: {type: string, maxLength: 253}
                            requestBytes:
                              description: The pod's ephemeral-storage request.
                              type: integer
                              format: int64
                              minimum: 0
                            usedBytes:
                              description: The pod used at least this much.
                              type: integer
                              format: int64
                              minimum: 0
                            logBytes:
                              description: The part of that which was logs.
                              type: integer
                              format: int64
                              minimum: 0
                            containerBytes:
                              description: The sizes in the kubelet's message, which leave out emptyDirs.
                              type: object
                              maxProperties: 32
                              additionalProperties: {type: integer, format: int64, minimum: 0}
                            succeeded:
                              description: Whether the pod ended as Succeeded all the same.
                              type: boolean
                            job:
                              description: The Job that it belonged to.
                              type: string
                              maxLength: 253
                            shortage:
                              description: What the kubelet said that the node was low on.
                              type: object
                              properties:
                                resource: {type: string, maxLength: 64}
                                threshold: {type: integer, format: int64, minimum: 0}
                                available: {type: integer, format: int64, minimum: 0}
                            revisedAt:
                              description: When the monitor last added to this record.
                              type: string
                              format: date-time
                            disk:
                              description: What filled the node, without names from other namespaces. Amounts are inodes if the signal counts them, and otherwise bytes.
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
