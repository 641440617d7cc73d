# Measures a pull request when a label or a comment asks for it.
name: benchbot request
# benchbot-comment.yml finds a comment's pull request by this title.
run-name: "benchbot #${{ github.event.number || github.event.issue.number }}"

on:
  pull_request:
    types: [labeled]
  issue_comment:
    types: [created]

# A fork's code runs here, so add no write permission, secret or cache.
permissions:
  contents: read
  pull-requests: read

jobs:
  request:
    # A comment must have `/bench` as a word of its own. In JSON, a line break is `\n` or `\r\n`.
    if: >-
      github.event.label.name == 'bench' || startsWith(github.event.label.name, 'bench:') ||
      github.event.issue.pull_request &&
      (startsWith(github.event.comment.body, '/bench') ||
      contains(github.event.comment.body, ' /bench') ||
      contains(toJSON(github.event.comment.body), '\n/bench')) &&
      (endsWith(github.event.comment.body, '/bench') ||
      contains(github.event.comment.body, '/bench ') ||
      contains(toJSON(github.event.comment.body), '/bench\'))
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      # The project's toolchain
      - uses: YOUR_COPY_OF/benchbot@main
