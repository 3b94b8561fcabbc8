name: Comment

# This job may write, so it runs only the default branch's code, and reads the artifact as untrusted data.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Review]
    types: [completed]

permissions: {}

concurrency:
  group: comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    name: Post the review
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      actions: read # to download the artifact
      contents: read # to check out the default branch
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]
