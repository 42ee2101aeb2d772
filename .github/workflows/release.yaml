# Pushing the tag vX.Y.Z publishes the image and the chart to the repository owner's packages, and signs both.
name: Release
on:
  push:
    tags: ['v*']

permissions: {}

concurrency:
  group: release
  cancel-in-progress: false

jobs:
  release:
    name: Release
    runs-on: ubuntu-24.04 # has buildah, helm and Node.js
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write # to push
      id-token: write # to sign as this workflow, with no key to keep
    env:
      OWNER: ${{ github.repository_owner }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: sigstore/cosign-installer@faadad0cce49287aee09b3a48701e75088a2c6ad # v4.0.0
      - name: Check the version
        run: scripts/release.sh check "$GITHUB_REF_NAME"
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          for tool in buildah 'helm registry' cosign; do
            $tool login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          done
      - name: Build and push
        run: scripts/release.sh push "ghcr.io/${OWNER,,}"
      - name: Sign
        run: scripts/release.sh sign
