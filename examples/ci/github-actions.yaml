# Copy to .github/workflows/. It expects ephemeral-guard among the repository's devDependencies.
name: Manifests
on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest # has helm and kustomize
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - run: npx --no ephemeral-guard check . --baseline ephemeral-guard-baseline.json -o github
