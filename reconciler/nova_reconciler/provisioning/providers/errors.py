"""Turns whatever an SDK raises into a ProviderError that is fit to show on a Cluster."""

import functools
import os
import re
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from nova_reconciler.provisioning.provider import ProviderError
from nova_schemas.scrubber import Scrubber
from nova_schemas.text import shorten

P = ParamSpec("P")
R = TypeVar("R")

_LONGEST = 600
_SECRET_VARIABLE = re.compile(r"(AWS|GCE|GOOGLE|AZURE)_\w*(KEY|KEY_ID|SECRET|TOKEN|PASSWORD)")


def _scrubbed(text: str) -> str:
    """Services and HTTP libraries quote the request that they reject."""
    secrets = [value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name)]
    words = " ".join(Scrubber(secrets).text(text).split())
    return shorten("".join(filter(str.isprintable, words)), _LONGEST)


def reported(method: Callable[P, R]) -> Callable[P, R]:
    """For each of a provider's public methods. SDKs let their HTTP, TLS and parsing libraries' errors through."""

    @functools.wraps(method)
    def reporting(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return method(*args, **kwargs)
        except ProviderError as error:
            text = str(error)
        except Exception as error:
            text = f"{type(error).__name__}: {error}"
        # Raised out here, so that no traceback carries the original.
        raise ProviderError(_scrubbed(text))

    return reporting
