# The GitHub App that `benchbot setup` registers. It adds the name and the URLs of your server.
description: Benchmarks pull requests on /bench and posts what changed.
public: false

default_permissions:
  checks: write # the check run and its buttons
  contents: read # fetching commits, suites and CODEOWNERS
  issues: write # hearing comments, and an issue for a regression that no pull request brought
  members: read # teams named in CODEOWNERS
  merge_queues: read # hearing of merge groups, which need the gate's check
  metadata: read # who has write access
  pull_requests: write # comments and labels
  statuses: read # other CI that `require_checks` names

default_events:
  - check_run
  - issue_comment
  - merge_group
  - pull_request
  - pull_request_review
  - push
  - status
