"""Hands a new cluster's credentials to Helm in a private file, which lasts only as long as the installation."""

import base64
import tempfile
from pathlib import Path

from nova_kube.kubeconfig import PlainContext
from nova_reconciler import charts
from nova_reconciler.provisioning.provider import Enrolment


def token_kubeconfig(server: str, authority: str | None, token: str) -> bytes:
    """`authority` is base64 of PEM; without it the system's authorities are trusted."""
    trusted = base64.b64decode(authority) if authority else None
    return PlainContext(server, trusted, token=token).as_kubeconfig("new").encode()


def enrol(kubeconfig: bytes, enrolment: Enrolment) -> None:
    with tempfile.NamedTemporaryFile(prefix="nova-kubeconfig-") as file:
        file.write(kubeconfig)
        file.flush()
        charts.install_agent(Path(file.name), enrolment)
