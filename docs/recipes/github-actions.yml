# Collects the logs of the workflow `terraform.yml` each night, and publishes the report on Mondays.
name: tflake
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  actions: read
  id-token: write
jobs:
  report:
    runs-on: ubuntu-latest
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      TFLAKE_LAKE: s3://YOUR-BUCKET/tflake
    steps:
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.TFLAKE_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Fetch the tflake that you built
        run: aws s3 cp s3://YOUR-BUCKET/bin/tflake tflake && chmod +x tflake
      - name: Collect and ingest
        # Three days overlap on purpose: a log counts once, and a missed night loses nothing.
        run: |
          mkdir logs
          gh run list --workflow terraform.yml --status completed --created ">=$(date -u -d '3 days ago' +%F)" \
            --limit 1000 --json databaseId,headBranch,headSha,url > runs.json
          for id in $(jq '.[].databaseId' runs.json); do
            gh api "repos/$GH_REPO/actions/runs/$id/logs" > "logs/$id.zip" || rm "logs/$id.zip"
          done
          jq -c '.[] | {path: "logs/\(.databaseId).zip", labels: {repo: env.GH_REPO, branch: .headBranch, commit_sha: .headSha, job_url: .url}}' \
            runs.json > manifest.jsonl
          ./tflake ingest --manifest manifest.jsonl logs
      - name: Report
        run: |
          [ "$(date -u +%u)" = 1 ] || [ "$GITHUB_EVENT_NAME" = workflow_dispatch ] || exit 0
          ./tflake compact
          ./tflake report -o report.html
          ./tflake report --format markdown --fail-on lost_state,crash,secret,stale >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report.html
          if-no-files-found: ignore
