# Two images: `service` (the API and the dashboard) and `runner` (the default: compilers and the harness).
# kembench itself comes last, so that a change to its source rebuilds one small layer.
# The optional build secret `ca_bundle` replaces the certificates that apt and pip trust.
ARG BASE_IMAGE=debian:bookworm-slim
# `libraries`, or an image that was built from that stage, gives the runner the library back ends.
ARG RUNNER_BASE=compilers

FROM ${BASE_IMAGE} AS python
RUN --mount=type=secret,id=ca_bundle,mode=0444 \
    set -eu; \
    if [ -s /run/secrets/ca_bundle ]; then set -- -o Acquire::https::CaInfo=/run/secrets/ca_bundle; fi; \
    apt-get "$@" update; \
    DEBIAN_FRONTEND=noninteractive apt-get "$@" install -y --no-install-recommends ca-certificates python3-venv; \
    rm -rf /var/lib/apt/lists/*; \
    useradd --uid 10001 --home-dir /var/lib/kembench --shell /usr/sbin/nologin kembench; \
    install -d -o kembench -g kembench /var/lib/kembench
ENV PATH=/opt/venv/bin:$PATH LANG=C.UTF-8 PYTHONUNBUFFERED=1 KEMBENCH_HOME=/var/lib/kembench

FROM python AS dependencies
ARG PIP_INDEX_URL=""
COPY requirements.txt /opt/
RUN --mount=type=secret,id=ca_bundle,mode=0444 \
    set -eu; \
    if [ -s /run/secrets/ca_bundle ]; then export PIP_CERT=/run/secrets/ca_bundle; fi; \
    python3 -m venv /opt/venv; \
    pip install --no-cache-dir --disable-pip-version-check -r /opt/requirements.txt 'hatchling>=1.27,<2'

FROM dependencies AS service
RUN --mount=type=bind,target=/tmp/source \
    pip install --no-cache-dir --no-index --no-deps --no-build-isolation /tmp/source
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["kembench"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

FROM dependencies AS compilers
RUN --mount=type=secret,id=ca_bundle,mode=0444 \
    set -eu; \
    if [ -s /run/secrets/ca_bundle ]; then set -- -o Acquire::https::CaInfo=/run/secrets/ca_bundle; fi; \
    apt-get "$@" update; \
    arm="gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"; \
    if [ "$(uname -m)" != x86_64 ]; then arm=; fi; \
    DEBIAN_FRONTEND=noninteractive apt-get "$@" install -y --no-install-recommends \
        gcc g++ clang libclang-rt-dev libc6-dev libssl-dev libgmp-dev libntl-dev valgrind make cmake $arm; \
    rm -rf /var/lib/apt/lists/*

FROM compilers AS library-builder
RUN --mount=type=secret,id=ca_bundle,mode=0444 \
    set -eu; \
    if [ -s /run/secrets/ca_bundle ]; then set -- -o Acquire::https::CaInfo=/run/secrets/ca_bundle; fi; \
    apt-get "$@" update; \
    if grep -q bookworm /etc/os-release; then cargo=cargo-web; else cargo=cargo; fi; \
    DEBIAN_FRONTEND=noninteractive apt-get "$@" install -y --no-install-recommends cmake "$cargo"
ARG LIBRARIES="liboqs liboqs-r3 pqclean libcrux"
ARG SOURCES=""
RUN --mount=type=secret,id=ca_bundle,mode=0444 --mount=type=bind,target=/tmp/source \
    set -eu; \
    if [ -s /run/secrets/ca_bundle ]; then export CARGO_HTTP_CAINFO=/run/secrets/ca_bundle; fi; \
    export KEMBENCH_IMAGE_LIBRARIES=/opt/libraries PYTHONPATH=/tmp/source/harness:/tmp/source/results; \
    mkdir /opt/libraries; \
    if [ -d /tmp/source/openssl ]; then cp -r /tmp/source/openssl /opt/libraries; fi; \
    for name in $LIBRARIES; do \
        python -B -c "from kembench_harness.build import providers; providers.prepare('$name', print)"; \
    done; \
    chmod -R a+rX /opt/libraries

FROM compilers AS libraries
COPY --from=library-builder /opt/libraries /opt/libraries
LABEL kembench.image=libraries
ENV KEMBENCH_IMAGE_LIBRARIES=/opt/libraries KEMBENCH_OPENSSL=/opt/libraries/openssl

FROM ${RUNNER_BASE} AS runner
ARG SOURCES=""
RUN --mount=type=bind,target=/tmp/source \
    pip install --no-cache-dir --no-index --no-deps --no-build-isolation /tmp/source
ARG KEMBENCH_COMMIT=""
LABEL kembench.image=runner kembench.commit=$KEMBENCH_COMMIT
ENV KEMBENCH_IN_RUNNER=1 KEMBENCH_COMMIT=$KEMBENCH_COMMIT OPENBLAS_NUM_THREADS=1
USER 10001:10001
ENTRYPOINT ["kembench"]
CMD ["--help"]
