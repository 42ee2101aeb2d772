# The two presence checks with no webhook, for namespaces labelled scratch-space=declared. See docs/alternatives.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: declared-scratch-space
spec:
  matchConstraints:
    resourceRules:
      - { operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods] }
  validations:
    - message: every container needs an ephemeral-storage request
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([]))
        .all(c, 'ephemeral-storage' in c.?resources.?requests.orValue({}))
    - message: every Memory emptyDir needs a sizeLimit
      expression: >-
        object.spec.?volumes.orValue([])
        .all(v, v.?emptyDir.?medium.orValue('') != 'Memory' || has(v.emptyDir.sizeLimit))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: declared-scratch-space
spec:
  policyName: declared-scratch-space
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        scratch-space: declared
