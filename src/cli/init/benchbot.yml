name: benchbot
# benchbot-comment.yml finds a comment's pull request by this title.
run-name: "benchbot #${{ github.event.number || github.event.issue.number }}"

on:
  pull_request:
    # With only `labeled`, nothing runs until someone asks.
    types: [opened, reopened, synchronize, labeled]
  issue_comment:
    types: [created]

# A fork's code runs here, so add no write permission, secret or cache.
permissions:
  contents: read
  pull-requests: read

jobs:
  measure:
    # Or a label's run, which may measure nothing, could stand in for a failed check.
    name: ${{ github.event.label && 'label' || 'measure' }}
    if: >-
      github.event.issue.pull_request && contains(github.event.comment.body, '/bench') ||
      github.event.pull_request && (!github.event.label || startsWith(github.event.label.name, 'bench'))
    runs-on: ubuntu-latest
    concurrency:
      group: benchbot-${{ github.event.comment.id || github.event.number }}
      cancel-in-progress: ${{ github.event.action == 'synchronize' }}
    steps:
      - uses: YOUR_COPY_OF/benchbot@main
        with:
          fail-on-regression: false
