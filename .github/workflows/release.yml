# Publishes a release when a version's tag is pushed. cmd/tidelog/internal/release says how to make that tag.
#
# The repository needs:
#   - an environment `release`, which the Python package index trusts as a publisher for this workflow;
#   - the variables IMAGE_REGISTRY (a host) and IMAGE_NAME (the path under it), or no image is published;
#   - unless the registry takes the workflow's own token, the variable IMAGE_USER and the secret IMAGE_PASSWORD.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-rc.[0-9]+"]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      version: ${{ steps.version.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          # go.mod names the oldest patch release that will do. Binaries get the newest.
          go-version: "1.26"
          check-latest: true
          cache: false
      - name: Check that the source states the tag's version
        id: version
        run: |
          version=$(make --silent version)
          if [[ $version != "$(make --silent version VERSION="$GITHUB_REF_NAME")" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the source is $version: see cmd/tidelog/internal/release."
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
      - run: go test -timeout 30m ./...
      - run: make dist
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index --find-links dist tidelog
          "$RUNNER_TEMP/venv/bin/tidelog" version
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  archives:
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - name: Attach the archives, wheels and checksums to a release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          CANDIDATE: ${{ contains(github.ref_name, '-rc.') }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease="$CANDIDATE" dist/*

  wheels:
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - name: Keep only the wheels
        run: rm dist/*.tar.gz dist/SHA256SUMS
      - uses: pypa/gh-action-pypi-publish@release/v1

  image:
    needs: build
    if: vars.IMAGE_REGISTRY != '' && vars.IMAGE_NAME != ''
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Go cross-compiles, but the last stage runs useradd for each processor.
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.IMAGE_REGISTRY }}
          username: ${{ vars.IMAGE_USER || github.actor }}
          password: ${{ secrets.IMAGE_PASSWORD || github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: examples/kubernetes/Dockerfile
          platforms: linux/amd64,linux/arm64
          build-args: VERSION=${{ needs.build.outputs.version }}
          tags: ${{ vars.IMAGE_REGISTRY }}/${{ vars.IMAGE_NAME }}:${{ needs.build.outputs.version }}
          push: true
