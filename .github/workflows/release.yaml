name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
      - uses: azure/setup-helm@v5
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Check the tag and name the artifacts
        run: |
          version=$(jq -r .version package.json)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but package.json says $version."
            exit 1
          fi
          # Registries take lower case only.
          {
            echo "VERSION=$version"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"

      - name: Push the image
        run: >-
          docker buildx build --push --platform linux/amd64,linux/arm64 --tag "$IMAGE:$VERSION"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .

      - name: Push the chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' deploy/chart/values.yaml
          helm package deploy/chart --destination "$RUNNER_TEMP"
          helm push "$RUNNER_TEMP/hcloud-pools-$VERSION.tgz" "$CHARTS"
