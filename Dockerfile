# By default, one image for nova-scheduler, nova-agent and novactl. `--target agent` makes a small one for the agent alone.
FROM python:3.11-slim-bookworm AS builder
WORKDIR /source
ENV UV_CONSTRAINT=/source/requirements-dev.txt UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 VIRTUAL_ENV=/opt/nova
COPY requirements-dev.txt ./
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir --constraint requirements-dev.txt uv \
 && python -m venv --without-pip /opt/nova
COPY pyproject.toml ./

FROM builder AS build-agent
# The Kubernetes client is there to read kubeconfigs. Its generated classes are never loaded, and take 120 MB.
RUN /opt/uv/bin/uv pip install --group agent \
 && find /opt/nova/lib/*/site-packages/kubernetes -type f -regex '.*/client/\(api\|models\)/.*' ! -name '__init__.*' -delete
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps . \
 && rm -r /opt/nova/lib/*/site-packages/nova_reconciler /opt/nova/lib/*/site-packages/novactl \
      /opt/nova/bin/nova-scheduler /opt/nova/bin/novactl /opt/nova/bin/kubectl-nova

FROM python:3.11-slim-bookworm AS agent
COPY --from=build-agent /opt/nova /opt/nova
ENV PATH=/opt/nova/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
# With the libraries that the agent loads only when it needs them.
RUN nova-agent --help >/dev/null && python -c 'import aiohttp_socks, celpy, kubernetes.aio.config, ruamel.yaml'
CMD ["nova-agent", "--help"]

FROM builder AS build
RUN /opt/uv/bin/uv pip install --requirements pyproject.toml --extra eks --extra gke --extra aks
# The same pinned programs that a preview renders with.
COPY reconciler/nova_reconciler/binaries.py /tmp/
RUN cd /tmp && for program in helm kustomize sops; do \
      cp "$(/opt/nova/bin/python -c "from binaries import binary; print(binary('$program'))")" /opt/nova/bin/ || exit 1; \
    done && rm -rf /root/.cache
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps .

FROM python:3.11-slim-bookworm
# ssh refuses to run as a user who is not in /etc/passwd.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git gpg openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 nova \
 && useradd --uid 65532 --gid 65532 --no-log-init --create-home --home-dir /var/cache/nova nova
COPY --from=build /opt/nova /opt/nova
ENV PATH=/opt/nova/bin:$PATH NOVA_BIN_DIR=/opt/nova/bin PYTHONUNBUFFERED=1
USER 65532:65532
RUN helm version && kustomize version && sops --version --disable-version-check && gpg --version \
 && nova-scheduler --help >/dev/null && nova-agent --help >/dev/null
ENTRYPOINT ["tini", "--"]
CMD ["novactl", "--help"]
