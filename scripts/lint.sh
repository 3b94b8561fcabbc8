#!/bin/sh
# Every linter on all code, and the type checker on the source.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.venv/bin:$PATH"
export KEMBENCH_CACHE="${KEMBENCH_CACHE:-$PWD/.test_cache}"

ruff check .
ruff format --check .
mypy
lint-imports
git ls-files -z '*.c' '*.h' ':!*/fixtures/*' | xargs -0 clang-format --dry-run --Werror
python scripts/lint_c.py
