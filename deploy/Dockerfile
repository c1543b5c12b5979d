# From the repository's root: docker build -f deploy/Dockerfile -t colid .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" \
    -o /programs/ ./cmd/colid ./cmd/colid-iceberg

# Root certificates and a user, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /programs/ /usr/local/bin/
USER 65532:65532
WORKDIR /etc/colid
EXPOSE 9464
ENTRYPOINT ["colid"]
CMD ["run"]
