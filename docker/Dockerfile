# Two images: `service` (the API and the dashboard) and `runner` (the default: compilers and the harness).
# kembench itself comes last, so that a change to its source rebuilds one small layer.
# The optional build secret `ca_bundle` replaces the certificates that apt and pip trust.
ARG BASE_IMAGE=debian:bookworm-slim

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
RUN --mount=type=secret,id=ca_bundle,mode=0444 --mount=source=requirements.txt,target=/tmp/requirements.txt \
    set -eu; \
    if [ -s /run/secrets/ca_bundle ]; then export PIP_CERT=/run/secrets/ca_bundle; fi; \
    python3 -m venv /opt/venv; \
    pip install --no-cache-dir --disable-pip-version-check -r /tmp/requirements.txt 'hatchling>=1.27,<2'

FROM dependencies AS service
RUN --mount=target=/tmp/source \
    pip install --no-cache-dir --no-index --no-deps --no-build-isolation /tmp/source
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["kembench"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

FROM dependencies AS runner
RUN --mount=type=secret,id=ca_bundle,mode=0444 \
    set -eu; \
    if [ -s /run/secrets/ca_bundle ]; then set -- -o Acquire::https::CaInfo=/run/secrets/ca_bundle; fi; \
    apt-get "$@" update; \
    DEBIAN_FRONTEND=noninteractive apt-get "$@" install -y --no-install-recommends \
        gcc g++ clang libclang-rt-dev libc6-dev libssl-dev valgrind; \
    rm -rf /var/lib/apt/lists/*
RUN --mount=target=/tmp/source \
    pip install --no-cache-dir --no-index --no-deps --no-build-isolation /tmp/source
LABEL kembench.image=runner
ENV KEMBENCH_IN_RUNNER=1 OPENBLAS_NUM_THREADS=1
USER 10001:10001
ENTRYPOINT ["kembench"]
CMD ["--help"]
