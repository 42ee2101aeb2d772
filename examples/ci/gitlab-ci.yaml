# Add to .gitlab-ci.yml. It expects ephemeral-guard among the repository's devDependencies.
manifests:
  image: node:22-alpine
  script:
    - apk add --no-cache git helm kustomize
    - npm ci
    - npx --no ephemeral-guard check . --baseline ephemeral-guard-baseline.json -o junit > ephemeral-guard.xml
  artifacts:
    when: always
    reports:
      junit: ephemeral-guard.xml
