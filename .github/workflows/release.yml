name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the workspace's version
        run: |
          version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, and Cargo.toml says $version." >&2
            exit 1
          fi
      - name: Install the Rust version that the workspace names
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"
      - name: Build the archives and the wheels
        run: cargo xtask dist
      - name: Audit a container with what was built
        uses: ./
        with:
          binary: target/x86_64-unknown-linux-musl/release/sandaudit
          options: --only dangerous.root-access
          arguments: --pull missing --user 65534 --cap-drop ALL --network none busybox
      - name: Audit a container with the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index --find-links target/dist sandaudit
          "$RUNNER_TEMP/venv/bin/python" -m sandaudit audit docker --only dangerous.root-access \
            -- --pull missing --user 65534 --cap-drop ALL --network none busybox
      - uses: actions/upload-artifact@v4
        with:
          name: archives
          path: target/dist/sandaudit-*
          if-no-files-found: error

  # Apart from the build, so that no dependency's build script runs with the right to publish.
  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: archives
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check ./*.sha256
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./sandaudit-*
