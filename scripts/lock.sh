#!/bin/sh
# Pins the dependencies of pyproject.toml. The lock files hold versions only, so any index serves them.
set -eu
cd "$(dirname "$0")/.."
compile() { .venv/bin/uv pip compile --quiet --no-header --no-annotate --universal --python-version 3.11 "$@"; }
compile pyproject.toml --extra dev --output-file requirements-dev.txt "$@"
compile pyproject.toml --constraint requirements-dev.txt --output-file requirements.txt "$@"
