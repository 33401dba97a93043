name: cnncalc lint
description: Checks the shapes, expectations and budgets of convolutional networks, and what a change costs.
branding: {icon: layers, color: blue}

inputs:
  paths:
    description: Files and folders to check, separated by spaces or on lines of their own.
    default: .
  strict:
    description: Whether warnings fail the step too. If empty, as [tool.cnncalc] says.
    default: ""
  args:
    description: Further options for `cnncalc lint`, such as `--budget params=5M`.
    default: ""
  base:
    description: A git revision to compare each model with. It must have been fetched, as with `fetch-depth` 0.
    default: ""
  fail-over:
    description: How much figures may grow since `base`, such as `macs=5% params=100K`.
    default: ""
  diff-args:
    description: Further options for `cnncalc diff`, such as `--run-code`.
    default: ""
  extras:
    description: Optional readers to install, such as `onnx,keras`.
    default: ""
  python-version:
    description: The Python that runs cnncalc. The job's own is left as it is.
    default: "3.13"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # Inputs reach the scripts as variables, so that the shell never runs their text.
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        home="$RUNNER_TEMP/cnncalc"
        "$PYTHON" -m venv "$home/venv"
        "$home/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        mkdir -p "$home/bin"
        ln -sf "$home/venv/bin/cnncalc" "$home/bin/cnncalc"
        echo "$home/bin" >> "$GITHUB_PATH"
        echo "command=$home/bin/cnncalc" >> "$GITHUB_OUTPUT"

    - shell: bash
      env:
        CNNCALC: ${{ steps.install.outputs.command }}
        PATHS: ${{ inputs.paths }}
        STRICT: ${{ inputs.strict }}
        ARGS: ${{ inputs.args }}
      run: |
        case "$STRICT" in
          true) strict=--strict ;;
          false) strict=--no-strict ;;
          "") strict= ;;
          *) echo "::error::strict must be true or false"; exit 2 ;;
        esac
        read -r -d '' -a options <<< "--format github $strict $ARGS" || true
        # shellcheck disable=SC2086 # split into words, and globs are expanded
        "$CNNCALC" lint "${options[@]}" -- $PATHS

    # A limit with no base is an error, since it would pass unchecked.
    - if: ${{ !cancelled() && steps.install.outcome == 'success' && (inputs.base != '' || inputs.fail-over != '') }}
      shell: bash
      env:
        CNNCALC: ${{ steps.install.outputs.command }}
        PATHS: ${{ inputs.paths }}
        BASE: ${{ inputs.base }}
        LIMITS: ${{ inputs.fail-over }}
        ARGS: ${{ inputs.diff-args }}
      run: |
        [ -n "$BASE" ] || { echo "::error::fail-over needs a base, and it is empty"; exit 2; }
        read -r -d '' -a options <<< "--format markdown $ARGS" || true
        for limit in $LIMITS; do options+=("--fail-over=$limit"); done
        # shellcheck disable=SC2086 # split into words, and globs are expanded
        "$CNNCALC" diff "--base=$BASE" "${options[@]}" -- $PATHS | tee -a "$GITHUB_STEP_SUMMARY"
