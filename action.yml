name: benchbot
description: Measure a pull request against its merge base on one runner, and keep its report up to date in a comment
branding:
  icon: activity
  color: blue

inputs:
  suites:
    description: The suites to run for a push, or for a request that names none, separated by spaces
    default: ""
  fail-on-regression:
    description: Fail if a benchmark got slower, failed or was removed, or was too noisy to rule out a large slowdown
    default: "false"
  token:
    description: The token for GitHub. A job that measures needs it only to read, and the job that posts needs it to comment
    default: ${{ github.token }}
  releases:
    description: The address of benchbot's releases, if they are not in this action's repository on this server
    default: ""

runs:
  using: composite
  steps:
    - name: Install benchbot
      shell: bash
      env:
        RELEASES: ${{ inputs.releases }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action/install"
    - name: Prepare the runner
      if: runner.environment == 'github-hosted' && github.event_name != 'workflow_run'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action/prepare-runner"
    - name: Run benchbot
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        BENCHBOT_OTHER_TOKEN: ${{ inputs.token != github.token }}
        SUITES: ${{ inputs.suites }}
        FAIL: ${{ inputs.fail-on-regression }}
      run: |
        read -ra arguments <<<"$SUITES"
        if [ "$FAIL" = true ]; then arguments+=(--fail-on-regression); fi
        exec benchbot action "${arguments[@]}"
    # Enterprise Server, whose API is at /api/v3, takes only v3 of this action. That cannot stand here
    # too: github.com fails any job that names it, even in a step that is skipped.
    - name: Keep the result
      if: ${{ !cancelled() && github.event_name != 'workflow_run' && !endsWith(github.api_url, '/api/v3') }}
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: benchbot-result
        path: ${{ runner.temp }}/benchbot-result/result.json
        if-no-files-found: ignore
        overwrite: true
        retention-days: 7
