# Builds the packages for a version tag, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: packaging/build
      - name: Install the Debian package, and run a command in a session
        run: |
          sudo apt-get install -y ./dist/*.deb
          session=$(wharf new --scratch)
          wharf exec "$session" -- true
          # Ubuntu refuses namespaces unless the package's AppArmor profile is loaded.
          wharf status "$session" --json | grep '"namespaces":true'
          wharf stop
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$(wharf --version)" = "wharf ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
