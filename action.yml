name: leaklint
description: Find data leakage in machine-learning scripts and notebooks, and annotate the pull request.
branding:
  icon: droplet
  color: blue

inputs:
  paths:
    description: Files and folders to check, separated by spaces or line breaks. Quote one that has a space in it.
    default: .
  args:
    description: More flags for `leaklint check`, such as `--baseline leaklint-baseline.json`.
    default: ""
  sarif-file:
    description: Also write the findings to this file as SARIF, for code scanning.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  python-version:
    description: The Python that runs leaklint, 3.11 or later. It need not be the project's.
    default: "3.12"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - name: Install leaklint
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # -I keeps the checked repository off the import path, so none of its code runs.
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/leaklint"
        scripts="$RUNNER_TEMP/leaklint/bin"
        if [ "$RUNNER_OS" = Windows ]; then scripts="$RUNNER_TEMP/leaklint/Scripts"; fi
        "$scripts/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "command=$scripts/leaklint" >> "$GITHUB_OUTPUT"

    - name: Check for leaks
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs reach the shell as variables, never as script text. xargs splits them, and honours quotes.
      env:
        LEAKLINT: ${{ steps.install.outputs.command }}
        ARGUMENTS: ${{ inputs.args }} ${{ inputs.paths }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        words=$(xargs printf '%s\n' <<< "$ARGUMENTS")
        arguments=()
        while IFS= read -r word; do arguments+=("${word:-.}"); done <<< "$words"
        if [ -n "$SARIF_FILE" ]; then
          "$LEAKLINT" check "${arguments[@]}" --format sarif --fail-on never > "$SARIF_FILE"
        fi
        "$LEAKLINT" check "${arguments[@]}" --format github
