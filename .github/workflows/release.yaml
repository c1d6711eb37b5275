name: Release
on:
  push:
    tags: [v*]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/ci.yaml
  install:
    uses: ./.github/workflows/kind.yaml
  publish:
    needs: [test, install]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Check the version, and point the charts at the images
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep -qxF "version = \"$version\"" pyproject.toml; then
            echo "::error::The tag does not match the version in pyproject.toml"
            exit 1
          fi
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          sed -i "s|^  repository: nova-gitops$|  repository: $image|" charts/nova-control-plane/values.yaml
          sed -i "s|^  repository: nova-gitops$|  repository: $image-agent|" charts/nova-agent/values.yaml
          printf 'VERSION=%s\nIMAGE=%s\n' "$version" "$image" >>"$GITHUB_ENV"
      - name: Build the wheel and the charts
        run: |
          pip wheel --no-deps --wheel-dir dist .
          helm package --destination dist charts/nova-control-plane charts/nova-agent
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          publish() {
            docker buildx build --platform linux/amd64,linux/arm64 --push "$@" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          }
          publish --tag "$IMAGE:$VERSION"
          publish --tag "$IMAGE-agent:$VERSION" --target agent
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for chart in dist/*.tgz; do
            helm push "$chart" "oci://$IMAGE/charts"
          done
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
