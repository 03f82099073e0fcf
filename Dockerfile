# docker build --build-arg VERSION=v1.2.3 -t edgesync .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION"

# The final image has no shell, so its files are laid out here.
RUN mkdir -p /image/etc/ssl/certs /image/usr/local/bin /image/var/lib /data \
 && mkdir -m 1777 /image/tmp \
 && cp bin/edgesync /image/usr/local/bin/ \
 && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ \
 && echo 'edgesync:x:65532:65532::/var/lib/edgesync:/sbin/nologin' > /image/etc/passwd \
 && echo 'edgesync:x:65532:' > /image/etc/group

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /data /var/lib/edgesync
COPY LICENSE /usr/share/doc/edgesync/LICENSE
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
ENV PATH=/usr/local/bin EDGESYNC_DATA_DIR=/var/lib/edgesync
WORKDIR /var/lib/edgesync
VOLUME /var/lib/edgesync
ENTRYPOINT ["/usr/local/bin/edgesync"]
CMD ["run"]
