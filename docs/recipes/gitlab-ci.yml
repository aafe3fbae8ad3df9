# Run it from a weekly pipeline schedule. Set the variables API_TOKEN (scope read_api), AWS_REGION,
# AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. The image needs tflake, curl and jq.
tflake:
  image: YOUR-IMAGE
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    TFLAKE_LAKE: s3://YOUR-BUCKET/tflake
  script:
    - |
      api() { curl -fsSg --header "PRIVATE-TOKEN: $API_TOKEN" "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$1"; }
      since=$(date -u -d '15 days ago' +%F) page=1
      mkdir logs && touch manifest.jsonl
      # Jobs come newest first.
      while api "jobs?scope[]=success&scope[]=failed&scope[]=canceled&per_page=100&page=$page" > page.json
            jq --arg since "$since" 'map(select(.created_at >= $since))' page.json > jobs.json
            [ "$(jq length jobs.json)" -gt 0 ]; do
        for id in $(jq '.[].id' jobs.json); do api "jobs/$id/trace" > "logs/$id.log" || rm "logs/$id.log"; done
        jq -c '.[] | {path: "logs/\(.id).log", labels: {stack: env.CI_PROJECT_NAME, job: .name, branch: .ref, commit_sha: .commit.id, job_url: .web_url}}' \
          jobs.json >> manifest.jsonl
        page=$((page + 1))
      done
    - tflake ingest --manifest manifest.jsonl logs
    - tflake compact
    - tflake report -o report.html --fail-on lost_state,crash,secret,stale
  artifacts:
    when: always
    expose_as: Terraform report
    paths: [report.html]
