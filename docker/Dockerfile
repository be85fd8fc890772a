# From the project's root: docker build -f docker/Dockerfile -t penstock .

ARG BASE=docker.io/library/debian:bookworm-slim
# `source` compiles the program. `prebuilt` takes build/penstock, which must suit BASE's libraries.
ARG BINARY=source

FROM ${BASE} AS source
COPY scripts/lib /src/scripts/lib
RUN bash -ec 'source /src/scripts/lib/common.sh; install_packages "${build_packages[@]}" nftables netbase'
COPY . /src
RUN cmake -S /src -B /src/build -G Ninja -DPENSTOCK_TESTS=OFF \
    && ninja -C /src/build -j "$(nproc)" penstock \
    && strip -o /usr/local/bin/penstock /src/build/penstock

FROM ${BASE} AS prebuilt
COPY build/penstock /usr/local/bin/penstock

FROM ${BINARY} AS gathered
COPY docker/gather /gather
RUN ["/gather", "/image"]

FROM scratch
COPY --from=gathered /image/root /
COPY --from=gathered --chown=65532:65532 /image/owned /var/lib
ENV PATH=/usr/bin XDG_STATE_HOME=/var/lib
USER 65532:65532
ENTRYPOINT ["penstock"]
CMD ["serve"]
