name: benchbot
description: Measure a pull request against its merge base on one runner, and keep one comment up to date
branding:
  icon: activity
  color: blue

inputs:
  suites:
    description: What a push, or a request that names no suite, runs; separated by spaces
    default: ""
  fail-on-regression:
    description: Fail unless every row is there, and is shown to have no regression or large slowdown
    default: "false"
  token:
    description: Only for reading where it measures, and for commenting where it posts
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Fetch the result
      if: github.event_name == 'workflow_run'
      uses: actions/download-artifact@v4
      with:
        # Unlike a name, a pattern may match nothing.
        pattern: benchbot-result
        merge-multiple: true
        path: ${{ runner.temp }}/benchbot-result
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.token }}
    - name: Install benchbot
      shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
      run: |
        command -v benchbot && exit
        folder=$(mktemp -d "$RUNNER_TEMP/benchbot-program.XXXXXX")
        mkdir "$folder/bin"
        name=benchbot-$(uname -m)-unknown-linux-musl
        if ! curl -fsSL --retry 3 "$RELEASE/$name.tar.gz" | tar xz -C "$folder/bin" --strip-components=1 "$name/benchbot"; then
          echo "::notice::This version of benchbot is no release, so it is built here, which takes minutes."
          cargo install --locked --no-default-features --path "$GITHUB_ACTION_PATH" --root "$folder"
        fi
        echo "$folder/bin" >>"$GITHUB_PATH"
    - name: Run benchbot
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        SUITES: ${{ inputs.suites }}
        FAIL: ${{ inputs.fail-on-regression }}
      run: |
        read -ra arguments <<<"$SUITES"
        if [ "$FAIL" = true ]; then arguments+=(--fail-on-regression); fi
        exec benchbot action "${arguments[@]}"
    - name: Keep the result
      if: ${{ !cancelled() && github.event_name != 'workflow_run' }}
      uses: actions/upload-artifact@v4
      with:
        name: benchbot-result
        path: ${{ runner.temp }}/benchbot-result/result.json
        if-no-files-found: ignore
        overwrite: true
        retention-days: 7
