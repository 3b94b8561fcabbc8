# PostgreSQL, the service and, with `--profile worker`, a worker. docs/containers.md lists the variables.
name: kembench

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  network: ${KEMBENCH_BUILD_NETWORK:-default}
  secrets: [ca_bundle]
  args:
    BASE_IMAGE: ${KEMBENCH_BASE_IMAGE:-debian:bookworm-slim}
    PIP_INDEX_URL: ${KEMBENCH_PIP_INDEX_URL:-}
    KEMBENCH_COMMIT: ${KEMBENCH_COMMIT:-}

x-confined: &confined
  pull_policy: never
  read_only: true
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-service: &service
  <<: *confined
  image: ${KEMBENCH_SERVICE_IMAGE:-kembench-service}
  tmpfs: [/tmp, "/var/lib/kembench:uid=10001"]

x-owner: &owner
  KEMBENCH_DATABASE_URL: postgresql://kembench@database/kembench
  PGPASSWORD: &password ${KEMBENCH_DATABASE_PASSWORD:?choose one, and keep it in .env}

services:
  database:
    image: ${KEMBENCH_POSTGRES_IMAGE:-postgres:15-bookworm}
    restart: unless-stopped
    environment:
      POSTGRES_USER: kembench
      POSTGRES_PASSWORD: *password
      # From version 18 on, the image looks elsewhere unless it is told.
      PGDATA: /var/lib/postgresql/data
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: while a new database is set up, it answers on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kembench]
      interval: 3s
      retries: 40

  service:
    <<: *service
    build: {<<: *build, target: service}
    restart: unless-stopped
    environment:
      <<: *owner
      KEMBENCH_HOSTS: ${KEMBENCH_HOSTS:-},service
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    ports: ["${KEMBENCH_LISTEN:-127.0.0.1:8000}:8000"]
    depends_on:
      database: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -S, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 5s
      timeout: 10s
      retries: 24

  worker-role:
    <<: *service
    profiles: [worker]
    command: [worker, grant]
    environment:
      <<: *owner
      KEMBENCH_WORKER_PASSWORD: ${KEMBENCH_WORKER_PASSWORD:-}
    depends_on:
      service: {condition: service_healthy}

  worker:
    <<: *confined
    profiles: [worker]
    image: ${KEMBENCH_RUNNER_IMAGE:-kembench-runner}
    build: {<<: *build, target: runner}
    restart: unless-stopped
    command: [worker]
    environment:
      KEMBENCH_WORKER_NAME: ${KEMBENCH_WORKER_NAME:-compose}
      KEMBENCH_DATABASE_URL: postgresql://kembench_worker@database/kembench
      PGPASSWORD: ${KEMBENCH_WORKER_PASSWORD:-}
      KEMBENCH_LOCK: /var/lib/kembench/lock
      KEMBENCH_SERVER: http://service:8000
      KEMBENCH_TOKEN: ${KEMBENCH_WORKER_TOKEN:-}
    security_opt: [no-new-privileges, seccomp=seccomp.json]
    mem_limit: 4g
    memswap_limit: 4g
    pids_limit: 1024
    tmpfs: ["/tmp:exec"]
    volumes: [worker:/var/lib/kembench]
    depends_on:
      worker-role: {condition: service_completed_successfully}
    healthcheck:
      # The worker touches this file whenever the database has taken a heartbeat.
      test: [CMD-SHELL, "find /var/lib/kembench/fleet/$$KEMBENCH_WORKER_NAME/heartbeat -newermt '-30 seconds' | grep -q ."]
      interval: 5s
      retries: 24

secrets:
  ca_bundle:
    file: ${KEMBENCH_CA_BUNDLE:-/dev/null}

volumes:
  database:
  worker:
