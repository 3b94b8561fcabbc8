# Runs the pull request's code, so it has no secrets and can only read. comment.yml posts the result.
name: Review

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  variants:
    name: Check and time the affected variants
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      # This is the merge commit, whose first parent is the base.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]

  runs:
    name: Validate the committed runs
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make setup
      - run: .venv/bin/kembench import --check results/runs
