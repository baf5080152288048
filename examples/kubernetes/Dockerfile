# `make image` builds this, from the top of the repository.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
# The build cannot ask git. Without this it has the version that the source states, which names no commit.
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/tidelog/tidelog/cmd/tidelog/internal/release.stamp=$VERSION" \
    -o /tidelog ./cmd/tidelog

# KubeRay starts its autoscaler through /bin/bash.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tidelog /usr/local/bin/
COPY scripts/tidelog-entry /usr/local/bin/
# Any user may keep a log, as runAsUser and OpenShift choose another. The daemon closes its own directory.
RUN ln -s tidelog-entry /usr/local/bin/ray \
    && useradd --uid 1000 --gid 100 --create-home tidelog \
    && install -d -m 777 -o 1000 -g 100 /var/lib/tidelog
# The log goes to /var/lib/tidelog/CLUSTER, where `tidelog status` finds it without a flag.
ENV XDG_STATE_HOME=/var/lib
# The user of Ray's images, who owns the session's logs in the shared /tmp/ray.
USER 1000:100
ENTRYPOINT ["tidelog-entry"]
