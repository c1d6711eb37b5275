name: Install on kind
on:
  push:
    branches: [main]
  pull_request:
    paths: [Dockerfile, .dockerignore, charts/**, cli/novactl/installing/**, .github/workflows/kind.yaml]
  workflow_call:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  install:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        high-availability: [false, true]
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
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: pip install --constraint requirements-dev.txt .
      - name: Build the images, and load them into two clusters
        run: |
          docker build --tag nova-gitops:test .
          docker build --tag nova-gitops-agent:test --target agent .
          for cluster in host edge; do
            kind create cluster --name "$cluster" --wait 2m
            kind load docker-image nova-gitops:test nova-gitops-agent:test --name "$cluster"
          done
          node=$(docker inspect --format '{{.NetworkSettings.Networks.kind.IPAddress}}' host-control-plane)
          echo "HUB_ADDRESS=https://$node:30443" >>"$GITHUB_ENV"
          echo "HUB=$HOME/.nova/nova/nova-kubeconfig" >>"$GITHUB_ENV"
      - name: Install the hub and an agent
        env:
          HIGH_AVAILABILITY: ${{ matrix.high-availability }}
        run: |
          cat >"$RUNNER_TEMP/hub.yaml" <<END
          highAvailability: $HIGH_AVAILABILITY
          hubAddress: $HUB_ADDRESS
          image: {tag: test}
          service: {type: NodePort, nodePort: 30443}
          END
          novactl install control-plane nova --context kind-host --values "$RUNNER_TEMP/hub.yaml"
          kubectl nova install agent edge --context kind-edge --image-repository nova-gitops-agent --image-tag test
      - name: Place a workload
        run: |
          kubectl --kubeconfig "$HUB" create deployment web --image registry.k8s.io/pause:3.10
          kubectl --kubeconfig "$HUB" annotate deployment web nova.elotl.co/cluster=edge
          kubectl --kubeconfig "$HUB" create secret generic kept --from-literal key=value
          kubectl --kubeconfig "$HUB" rollout status deployment/web --timeout 3m
      - name: Upgrade, then uninstall and bring the hub back
        run: |
          novactl install control-plane nova --context kind-host --set scheduler.logFormat=text
          novactl install agent edge --context kind-edge --set replicas=2
          novactl uninstall control-plane nova --context kind-host
          novactl install control-plane nova --context kind-host --values "$RUNNER_TEMP/hub.yaml"
          kubectl --kubeconfig "$HUB" get secret kept
          kubectl --kubeconfig "$HUB" scale deployment web --replicas 2
          kubectl --context kind-edge wait deployment/web --for 'jsonpath={.status.readyReplicas}=2' --timeout 5m
      - name: Uninstall the agent, which leaves the workload
        run: |
          novactl uninstall agent edge --context kind-edge
          novactl uninstall control-plane nova --context kind-host --delete-data
          kubectl --context kind-edge rollout status deployment/web --timeout 30s
      - if: failure()
        name: Show the pods and their logs
        run: |
          for context in kind-host kind-edge; do
            kubectl --context "$context" -n elotl describe pods || true
            kubectl --context "$context" -n elotl logs -l app.kubernetes.io/part-of=nova --prefix --tail 100 || true
          done
