name: sandaudit
description: Audit a sandbox against a policy, and write the job summary and SARIF

inputs:
  target:
    description: docker, podman, gvisor, container, compose, k8s, exec, runner, ssh or local
    default: docker
  arguments:
    description: The target's arguments, as they follow `--`. Quotes group words; nothing is expanded
    default: ""
  policy:
    description: A policy file or a preset. Without it, `offline`, or the baseline alone if there is one
    default: ""
  baseline:
    description: A saved report. The step fails if anything got worse since
    default: ""
  options:
    description: More flags of `sandaudit audit`, quoted like `arguments`
    default: ""
  binary:
    description: A sandaudit to use. It is required unless the repository of this action has a published release
    default: ""
  version:
    description: Without `binary`, the tag of the release to install. The default is that of this action's own version
    default: ""
  sha256:
    description: The archive's checksum. Without it, the one that was published beside the archive
    default: ""

outputs:
  verdict:
    description: pass, fail, inconclusive, or error if there is no report
    value: ${{ steps.audit.outputs.verdict }}
  exit-status:
    description: The exit status of `sandaudit audit`
    value: ${{ steps.audit.outputs.exit-status }}
  report:
    description: The path of the JSON report
    value: ${{ steps.audit.outputs.report }}
  sarif:
    description: The path of the SARIF file
    value: ${{ steps.audit.outputs.sarif }}
  html:
    description: The path of the HTML report
    value: ${{ steps.audit.outputs.html }}

runs:
  using: composite
  steps:
    - id: audit
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_BINARY: ${{ inputs.binary }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
