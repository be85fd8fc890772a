name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  files:
    name: files (${{ matrix.architecture }})
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    container:
      # Its glibc is the oldest that the files work with.
      image: debian:12
      # The tests make network namespaces.
      options: --privileged --init
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    steps:
      - name: Prepare the machine
        run: |
          apt-get update
          apt-get upgrade -y
          apt-get install -y --no-install-recommends ca-certificates curl git procps zstd
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
          # Ubuntu's kernel otherwise keeps `penstock run` from making its namespaces.
          sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Test on this architecture
        run: scripts/test
        env:
          PYTEST_ADDOPTS: tests/e2e/operations/test_release.py
      - name: Check that the tag is the program's version
        run: test "$(build/penstock --version)" = "penstock ${GITHUB_REF_NAME#v}"
      - name: Pack
        run: SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) scripts/release
      - name: Test the program that was packed
        run: |
          mkdir build/unpacked
          tar -xf build/dist/*.tar.gz -C build/unpacked --strip-components 1
          /usr/bin/python3 -m pytest -n 4 tests/e2e/traffic tests/e2e/ways_in tests/e2e/run/test_run_process.py
        env:
          PENSTOCK: build/unpacked/bin/penstock
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: build/dist

  image:
    name: image (${{ matrix.architecture }})
    needs: files
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, try and push it
        env:
          TOKEN: ${{ github.token }}
          ARCHITECTURE: ${{ matrix.architecture }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE
          docker build --file docker/Dockerfile --tag "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "$image" doctor serve
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
      - name: Join the images under one tag
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the files
        run: |
          mkdir dist
          cp amd64/penstock* arm64/penstock* dist
          cat amd64/SHA256SUMS arm64/SHA256SUMS >dist/SHA256SUMS
          (cd dist && sha256sum --check SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag \
            --notes "See [the changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md)."
