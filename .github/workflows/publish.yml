name: Publish

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: publish

jobs:
  measure:
    name: Measure and build the site
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make setup
      - name: Measure
        run: |
          for file in results/suites/*.toml; do
            suite=$(basename "$file" .toml)
            .venv/bin/kembench run --suite "$suite" --docker --label "GitHub-hosted runner" \
              --out "$RUNNER_TEMP/runs/$suite.json.gz"
          done
          # The whole catalog too, so that a variant reaches the site as soon as it is merged.
          .venv/bin/kembench run '*' --budget 480 --docker --label "GitHub-hosted runner" \
            --out "$RUNNER_TEMP/runs/catalog.json.gz"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: runs
          path: ${{ runner.temp }}/runs
      - name: Restore the earlier site
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir "$RUNNER_TEMP/site"
          gh auth setup-git
          heads=$(git ls-remote --heads origin site)
          if [ -n "$heads" ]; then
            git fetch --depth 1 origin site
            git archive FETCH_HEAD | tar -x -C "$RUNNER_TEMP/site"
          fi
      - name: Build the site
        run: |
          .venv/bin/kembench import results/runs
          .venv/bin/kembench site "$RUNNER_TEMP/site" --keep 300
      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/site
          include-hidden-files: true # they list what the next site may replace
      - name: Submit
        if: vars.KEMBENCH_URL != ''
        run: .venv/bin/kembench submit "$RUNNER_TEMP"/runs/*.json.gz --url "$SERVICE"
        env:
          SERVICE: ${{ vars.KEMBENCH_URL }}
          KEMBENCH_TOKEN: ${{ secrets.KEMBENCH_TOKEN }}

  keep:
    name: Keep the site in its branch
    needs: measure
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write # to replace the branch; this job runs none of the project's code
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: github-pages
      - run: |
          mkdir site && tar -x -f artifact.tar -C site && cd site
          git init --quiet --initial-branch site
          git add --all
          git -c user.name=kembench -c user.email=kembench@example.invalid commit --quiet --message "Publish the site"
          gh auth setup-git
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" site
        env:
          GH_TOKEN: ${{ github.token }}

  deploy:
    name: Deploy the site
    needs: keep
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write # to deploy
      id-token: write # to prove where the deployment came from
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v5
