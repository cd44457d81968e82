# Every run-time dependency is plain JavaScript, so one build on the builder's own architecture
# serves amd64 and arm64, with no emulation. Keep RUN out of the last stage for that to hold.
FROM --platform=$BUILDPLATFORM node:26-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Without --ignore-scripts, `prepare` would build before the sources are here.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY proto proto
COPY src src
RUN npm run build \
  && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
  && rm -r src tsconfig.json package-lock.json \
  && chmod +x dist/cli/main.js \
  && mkdir bin \
  && ln -s ../dist/cli/main.js bin/hcloud-pools \
  && chmod -R a+rX .
COPY LICENSE ./

FROM node:26-bookworm-slim
COPY --from=build /app /app
ENV NODE_ENV=production PATH=/app/bin:$PATH
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["hcloud-pools"]
CMD ["--help"]
