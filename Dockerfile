ARG NODE_IMAGE=docker.io/library/node:24-slim

# The result is plain JavaScript, so an image for another architecture needs no emulation.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY scripts/build.js scripts/
COPY tsconfig.json ./
COPY src src
# Leaves only what dist/ loads: no development packages, and not the Kubernetes client, which is bundled.
RUN node scripts/build.js && npm uninstall --omit=dev --ignore-scripts --no-audit --no-fund @kubernetes/client-node

FROM ${NODE_IMAGE}
LABEL org.opencontainers.image.title=ephemeral-guard
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8443 8081
ENTRYPOINT ["node", "/app/dist/cli.js"]
CMD ["--help"]
