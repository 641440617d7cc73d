# Posts what benchbot.yml has measured. It runs none of the pull request's code.
name: benchbot comment

on:
  workflow_run:
    workflows: [benchbot]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

jobs:
  comment:
    if: github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure'
    runs-on: ubuntu-latest
    concurrency: benchbot-comment-${{ github.event.workflow_run.display_title }}
    steps:
      - uses: YOUR_COPY_OF/benchbot@main
