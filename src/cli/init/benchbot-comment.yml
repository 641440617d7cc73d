# Posts what the other two workflows have measured. It runs none of the pull request's code.
name: benchbot comment

on:
  workflow_run:
    workflows: [benchbot, benchbot request]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

jobs:
  comment:
    if: >-
      github.event.workflow_run.event != 'merge_group' &&
      (github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: YOUR_COPY_OF/benchbot@main
