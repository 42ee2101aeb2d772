# Add to .gitlab-ci.yml. It expects ephemeral-guard among the repository's devDependencies.
manifests:
  image: node:22
  script:
    - npm ci
    - npx --no ephemeral-guard check deploy/ -o junit > ephemeral-guard.xml
  artifacts:
    when: always
    reports:
      junit: ephemeral-guard.xml
