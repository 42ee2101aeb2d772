#!/usr/bin/env bash
# The steps of a release, which .github/workflows/release.yaml runs in this order. Log in to the registry first.
#
#   check TAG         The tag, the chart and the changelog have the version of package.json.
#   push REGISTRY     Pushes REGISTRY/ephemeral-guard for each platform, and REGISTRY/charts/ephemeral-guard, which uses it.
#   sign [FLAGS...]   Signs what was pushed, by digest. The flags go to "cosign sign".
#
# NODE_IMAGE replaces the base image. PLAIN_HTTP=true is for a test registry with no TLS.
set -euo pipefail
cd "$(dirname "$0")/.."

PLATFORMS=linux/amd64,linux/arm64
PUSHED=dist/release/pushed.txt
VERSION=$(node -p 'require("./package.json").version')

fail() {
  echo "release: $1" >&2
  exit 1
}

check() {
  [[ $1 == "v$VERSION" ]] || fail "the tag is $1, but package.json has $VERSION; tag it v$VERSION"
  for key in version appVersion; do
    grep -qxF "$key: $VERSION" manifests/chart/Chart.yaml || fail "the chart's $key is not $VERSION; run \"npm run manifests\""
  done
  grep -qxF "## $VERSION" CHANGELOG.md || fail "CHANGELOG.md has no heading \"## $VERSION\""
}

push() {
  local image=$1/ephemeral-guard charts=$1/charts work list=localhost/ephemeral-guard-release:$VERSION-$$
  local buildah_flags=() helm_flags=()
  if [[ ${PLAIN_HTTP:-} == true ]]; then
    buildah_flags=(--tls-verify=false)
    helm_flags=(--plain-http)
  fi
  work=$(dirname $PUSHED)
  rm -rf "$work"
  mkdir -p "$work"

  buildah build "${buildah_flags[@]}" --layers --platform $PLATFORMS --manifest "$list" \
    ${NODE_IMAGE:+--build-arg "NODE_IMAGE=$NODE_IMAGE"} \
    --label "org.opencontainers.image.version=$VERSION" \
    --label "org.opencontainers.image.revision=$(git rev-parse HEAD)" \
    ${GITHUB_REPOSITORY:+--label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"} .
  buildah manifest push "${buildah_flags[@]}" --all --rm --digestfile "$work/digest" "$list" "docker://$image:$VERSION"

  # The published chart needs no values.
  cp -r manifests/chart "$work/chart"
  sed -e "s|^  repository: ephemeral-guard\$|  repository: $image|" -e 's/ None is published:.*//' \
    manifests/chart/values.yaml >"$work/chart/values.yaml"
  grep -qxF "  repository: $image" "$work/chart/values.yaml" || fail "found no image.repository in values.yaml"
  helm package "$work/chart" --destination "$work"
  helm push "${helm_flags[@]}" "$work/ephemeral-guard-$VERSION.tgz" "oci://$charts" 2>&1 | tee "$work/helm.log"
  local chart_digest
  chart_digest=$(sed -n 's/^Digest: //p' "$work/helm.log")
  [[ -n $chart_digest ]] || fail "helm push printed no digest"

  printf '%s\n' "$image@$(<"$work/digest")" "$charts/ephemeral-guard@$chart_digest" | tee $PUSHED
}

sign() {
  [[ -s $PUSHED ]] || fail "nothing has been pushed; run \"scripts/release.sh push REGISTRY\" first"
  local references
  mapfile -t references <$PUSHED
  cosign sign --yes --recursive "$@" "${references[@]}"
}

case ${1:-}:$# in
  check:2 | push:2 | sign:*) "$@" ;;
  *) fail 'usage: scripts/release.sh check TAG | push REGISTRY | sign [FLAGS...]' ;;
esac
