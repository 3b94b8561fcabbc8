name: kembench
description: Checks and times a KEM on each pull request, and comments with what changed.

inputs:
  path:
    description: The folders with the KEM's manifests, one a line. Leave it out in a clone of kembench.
    default: ""
  selectors:
    description: The builds to measure, such as `my-kem-768/avx2`. By default, all under `path`.
    default: ""
  options:
    description: More options for `kembench review` or `kembench run`, such as `--effort quick`.
    default: ""
  install:
    description: Set it to false on a runner that has kembench, Valgrind and the tools for Arm.
    default: "true"

outputs:
  results:
    description: The folder with run.json.gz, github-action-benchmark.json and bencher.json.
    value: ${{ runner.temp }}/kembench-results

# A pull request's code runs only under `pull_request`, where a fork's job has no secrets and cannot write.
# The comment is posted under `workflow_run`, which checks nothing out and reads the findings as data.
runs:
  using: composite
  steps:
    - name: Choose the task
      id: task
      shell: bash
      run: |
        case $GITHUB_EVENT_NAME in
          pull_request) task=review ;;
          workflow_run) task=comment ;;
          pull_request_target)
            echo "::error::pull_request_target would give a fork's code your secrets; use pull_request"
            exit 1 ;;
          *) task=run ;;
        esac
        echo "name=$task" >>"$GITHUB_OUTPUT"
        if [ $task != comment ] && [ ! -e .git ]; then echo "checkout=true" >>"$GITHUB_OUTPUT"; fi

    - name: Check out the code with its history
      if: steps.task.outputs.checkout == 'true'
      uses: actions/checkout@v7
      with:
        fetch-depth: 0
        submodules: recursive
        persist-credentials: false

    - name: Install kembench
      if: inputs.install == 'true'
      shell: bash
      env:
        TASK: ${{ steps.task.outputs.name }}
      run: |
        python3 -m venv "$RUNNER_TEMP/kembench"
        "$RUNNER_TEMP/kembench/bin/pip" install --quiet -r "$GITHUB_ACTION_PATH/requirements.txt" "$GITHUB_ACTION_PATH"
        if [ "$TASK" = review ]; then
          tools=(valgrind)
          if [ "$(uname -m)" = x86_64 ]; then tools+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user); fi
          sudo apt-get update -qq
          sudo apt-get install -qq --no-install-recommends "${tools[@]}"
        fi

    - name: Check and time the code
      if: steps.task.outputs.name != 'comment'
      shell: bash
      env:
        TASK: ${{ steps.task.outputs.name }}
        FOLDERS: ${{ inputs.path }}
        SELECTORS: ${{ inputs.selectors }}
        OPTIONS: ${{ inputs.options }}
      run: |
        PATH=$RUNNER_TEMP/kembench/bin:$PATH out=$RUNNER_TEMP/kembench-results status=0
        mapfile -d '' words < <(xargs -r printf '%s\0' <<<"$SELECTORS $OPTIONS")
        while read -r folder; do
          if [ -n "$folder" ]; then words+=("--path=$folder"); fi
        done <<<"$FOLDERS"
        if [ "$TASK" = review ]; then
          # GitHub checks out a merge, whose first parent is the base.
          kembench review --base HEAD^1 --out "$out" "${words[@]}" >>"$GITHUB_STEP_SUMMARY" || status=$?
        else
          kembench run --out "$out/run.json.gz" "${words[@]}" || status=$?
        fi
        if [ -e "$out/run.json.gz" ]; then
          for format in github-action-benchmark bencher; do
            kembench export "$out/run.json.gz" --format $format --out "$out/$format.json"
          done
        fi
        exit $status

    - name: Keep the results
      if: ${{ !cancelled() && steps.task.outputs.name != 'comment' }}
      uses: actions/upload-artifact@v7
      with:
        name: kembench
        path: ${{ runner.temp }}/kembench-results
        if-no-files-found: ignore
        overwrite: true

    # Without an artifact, the comment says that there is no report.
    - name: Fetch the findings
      if: steps.task.outputs.name == 'comment'
      continue-on-error: true
      uses: actions/download-artifact@v8
      with:
        name: kembench
        path: ${{ runner.temp }}/kembench-results
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ github.token }}

    - name: Comment
      if: steps.task.outputs.name == 'comment'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
      run: |
        PATH=$RUNNER_TEMP/kembench/bin:$PATH
        kembench comment "$RUNNER_TEMP/kembench-results/review.json"
