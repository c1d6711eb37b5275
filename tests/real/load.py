"""A steady, bounded load from a client that follows a Service's ready endpoints on every cluster, as a mesh does."""

import http.client
import json
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack

from tests.builders import manifest

_CLIENTS, _PAUSE = 3, 0.02


class Load(ExitStack):
    """Never retries. A moment without a ready endpoint is a failure too."""

    def __init__(self, fleet, namespace, service):
        super().__init__()
        self.failures, self.answers = [], Counter()
        """Answers are counted by cluster and version."""
        self._fleet, self._namespace, self._service = fleet, namespace, service
        self._slices, self._stop, self._lock = {}, threading.Event(), threading.Lock()

    def __enter__(self):
        slices = manifest("EndpointSlice", "any", "discovery.k8s.io/v1", namespace=self._namespace)
        for node in self._fleet.nodes:
            self.enter_context(node.api.watching(slices, lambda *event, name=node.name: self._seen(name, *event)))
        for number in range(_CLIENTS):
            client = threading.Thread(target=self._send, args=(random.Random(number),))
            client.start()
            self.callback(client.join)
        self.callback(self._stop.set)
        return self

    def _seen(self, cluster, event, found):
        if found["metadata"]["labels"].get("kubernetes.io/service-name") == self._service:
            endpoints = () if event == "DELETED" else found.get("endpoints") or ()
            ready = [(cluster, endpoint["addresses"][0]) for endpoint in endpoints if endpoint["conditions"]["ready"]]
            self._slices = self._slices | {found["metadata"]["uid"]: ready}

    def _send(self, rng):
        while not self._stop.wait(_PAUSE):
            ready = [endpoint for endpoints in self._slices.values() for endpoint in endpoints]
            cluster, address = rng.choice(ready) if ready else (None, None)
            try:
                answer = request(address, "/") if ready else None
            except (OSError, http.client.HTTPException) as error:
                answer = error
            with self._lock:
                if isinstance(answer, dict):
                    self.answers[cluster, answer["version"]] += 1
                else:
                    self.failures.append((time.strftime("%X"), cluster, address, repr(answer or "no ready endpoint")))


def request(address, path, body=None, port=8080):
    connection = http.client.HTTPConnection(address, port, timeout=10)
    try:
        connection.request("PUT" if body else "GET", path, body)
        return json.load(connection.getresponse())
    finally:
        connection.close()
