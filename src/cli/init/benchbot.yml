# Measures each push to a pull request, and each group in a merge queue.
name: benchbot

# Add no other event: its run would take the place of the last push's check.
on:
  pull_request:
  merge_group:

# A fork's code runs here, so add no write permission, secret or cache.
permissions:
  contents: read
  pull-requests: read

jobs:
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    concurrency:
      group: benchbot-${{ github.ref }}
      cancel-in-progress: true
    steps:
      # The project's toolchain
      - uses: YOUR_COPY_OF/benchbot@main
        with:
          fail-on-regression: false
