# For those who have Docker; `make image` needs none. From the top of the checkout:
#   docker buildx build --platform linux/amd64,linux/arm64 -f config/image/Dockerfile -t IMAGE --push .
ARG GO_IMAGE=docker.io/library/golang:1.26
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY api api
COPY cel cel
COPY cmd cmd
COPY config config
COPY controllers controllers
ARG TARGETARCH
ARG VERSION=devel
ARG COMMIT=
ARG STAMP=github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/version
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -tags grpcnotrace -trimpath -o /sidecarguard \
    -ldflags "-s -w -X $STAMP.release=$VERSION -X $STAMP.commit=$COMMIT" ./cmd/sidecarguard

# It talks only to the API server, whose certificate comes with the token, so it needs no other file.
FROM scratch
COPY --from=build /sidecarguard /sidecarguard
USER 65532:65532
ENTRYPOINT ["/sidecarguard"]
