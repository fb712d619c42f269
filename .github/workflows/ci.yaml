# Tests each change. A tag from `make tag` is also published and signed.
name: ci
on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    # Without micromamba, two versions of Kubernetes are built from source.
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make vulncheck]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          # Not go.mod's 1.26.0, which lacks the security fixes since.
          go-version: "1.26"
          check-latest: true
      - run: ${{ matrix.command }}

  release:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # the release
      packages: write # the image and the charts
      id-token: write # signing without a key
    env:
      PLATFORMS: linux-amd64 linux-arm64 darwin-arm64
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version: "1.26"
          check-latest: true
          # Nothing that another run left behind goes into a release.
          cache: false
      - name: Build everything, before anything is published
        run: |
          export REGISTRY="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          echo "REGISTRY=$REGISTRY" >>"$GITHUB_ENV"
          make dist
          .ci/tool cosign
          .ci/tool crane
      - name: Publish the image and the charts
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          make publish
      - name: Sign them, and each file
        run: |
          cosign=$(.ci/tool cosign)
          xargs "$cosign" sign --yes --recursive <.bin/pushed
          for file in .dist/*; do
            "$cosign" sign-blob --yes --bundle "$file.sigstore.json" "$file"
          done
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --title "$GITHUB_REF_NAME")
          [[ $GITHUB_REF_NAME != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" .dist/* "${flags[@]}" \
            --notes "Built with $(go env GOVERSION). The upgrade steps are in $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/changelog.md"
