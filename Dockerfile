FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/nodeyard . && mkdir /out/data /out/bin && ln -s /nodeyard /out/bin/nsenter

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/nodeyard /nodeyard
COPY --from=build /out/bin /bin
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV NODEYARD_LISTEN=:8080 NODEYARD_DATA_DIR=/data/nodeyard
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/nodeyard"]
