name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      full:
        description: Run `cargo xtask test --full`
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ inputs.full && 300 || 60 }}
    env:
      # Incremental state would only make the cache larger.
      CARGO_INCREMENTAL: "0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The API guard compares with the release's commit, which a shallow clone lacks.
          fetch-depth: ${{ inputs.full && '0' || '1' }}
      - name: Allow the user namespaces that the bare lab needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the Rust version that the workspace names
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"
      # Not target/lab: its trees belong to root, and hold setuid programs.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target/debug
            target/embedded
            target/semver
            target/tools
            target/x86_64-unknown-linux-musl/debug
          key: ${{ inputs.full && 'full' || 'default' }}-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'xtask/src/setup.rs') }}
          restore-keys: ${{ inputs.full && 'full' || 'default' }}-
      - name: Lint and test
        if: ${{ !inputs.full }}
        run: .ci/run
      - name: Run every test
        if: ${{ inputs.full }}
        run: cargo xtask test --full
