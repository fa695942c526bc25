FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=docker
RUN go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /riffle ./cmd/riffle

FROM debian:trixie-slim
# The certificates verify shards that use TLS, and curl serves health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /riffle /usr/local/bin/riffle
USER 65534:65534
EXPOSE 6432 9432
ENTRYPOINT ["riffle"]
CMD ["serve", "--config", "/etc/riffle/riffle.yaml"]
