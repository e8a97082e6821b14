# From the repository's root: docker build -f deploy/Dockerfile -t plimsoll:local .

# Both stages are Debian 13, so that the binary finds the glibc that it was linked against.
FROM docker.io/library/rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    scripts/optimise \
    && install -s target/optimised/plimsoll /plimsoll

# glibc and the CA roots, with no shell and no package manager.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /plimsoll /usr/local/bin/plimsoll
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# Nothing outside a container reaches its loopback address.
ENV PLIMSOLL_LISTEN=0.0.0.0:7575 \
    PLIMSOLL_ADMIN_LISTEN=0.0.0.0:7576
EXPOSE 7575 7576
ENTRYPOINT ["/usr/local/bin/plimsoll"]
CMD ["serve"]
