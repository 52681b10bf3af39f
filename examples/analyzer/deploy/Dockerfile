# Build from the repository's root:
#   docker build -f examples/analyzer/deploy/Dockerfile -t breakwater-analyzer:local .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/analyzer ./examples/analyzer
RUN mkdir /out/data /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/analyzer /analyzer
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build --chown=65532:65532 /out/tmp /tmp
USER 65532:65532
ENV LISTEN_HOST=0.0.0.0 DATA_DIR=/data
VOLUME /data
EXPOSE 8080 9101
ENTRYPOINT ["/analyzer"]
CMD ["serve"]
