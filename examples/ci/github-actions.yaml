# Copy to .github/workflows/. It expects ephemeral-guard among the repository's devDependencies.
name: Manifests
on: pull_request

permissions:
  contents: read

defaults:
  run:
    shell: bash # sets pipefail, so that a failed render fails the step

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: Annotate the plain manifests
        run: npx --no ephemeral-guard check deploy/ -o github
      - name: Check the rendered chart
        run: helm template chart/ | npx --no ephemeral-guard check - -n shop
