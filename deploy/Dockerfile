# From the repository's root: docker build -f deploy/Dockerfile -t kubectl-epp:0.1.0 .
FROM node:22-bookworm-slim AS build
WORKDIR /src
COPY . .
RUN npx --yes bun@1.5.0 run build

# The binary needs glibc, and its tokenizer addon libstdc++. Bun brings its own CA certificates.
FROM debian:bookworm-slim
COPY --from=build /src/dist/kubectl-epp /usr/local/bin/kubectl-epp
USER 65532:65532
ENTRYPOINT ["kubectl-epp"]
