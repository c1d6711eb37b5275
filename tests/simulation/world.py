"""The real scheduler and agents among modelled servers, and everything that a history can do to them."""

import asyncio
import contextlib
import random
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from unittest import mock

from nova_agent import main as agent
from nova_kube.errors import KubeError
from nova_kube.nova_resources import CLUSTERS as CLUSTER_RESOURCE
from nova_kube.resources import resource_of
from nova_kube.tasks import persist
from nova_reconciler import main as scheduler
from nova_reconciler.hub.schedules import ScheduleStore
from nova_reconciler.planning.planner import plan
from nova_reconciler.planning.replanner import Replanner
from nova_schemas import names
from nova_schemas.kinds import CLUSTER, GIT_SOURCE, NOVA_KINDS
from nova_schemas.objects import Key, dig
from novactl.live import fleet
from novactl.output import BadInput, Failure
from tests.builders import manifest
from tests.simulation.api_server import ApiServer, Connection, Link
from tests.simulation.invariants import Invariants
from tests.simulation.kubernetes import Kubernetes, claim
from tests.simulation.repository import CLUSTERS, KINDS, SHARED, SOURCES, Repository, definition

SOURCE_KEYS = [Key.cluster_scoped(GIT_SOURCE, name) for name in SOURCES]
_EVERYWHERE = {"clusterSelector": {}}
HEARTBEAT, NOT_READY, LOST = 5, 15, 45
_FLAGS = ["nova-scheduler", f"--not-ready-after={NOT_READY}s", f"--lost-after={LOST}s"]
_LONGEST_RECOVERY = 600


def _compared(replan, invariants):
    def compared(replanner, snapshot, changed):
        result, full = replan(replanner, snapshot, changed), plan(snapshot)
        if result != full:
            keys = (key for key in full.placements if full.placements[key] != result.placements.get(key))
            invariants.fail("an incremental plan equals a full one", str(next(keys, "beside the placements")))
        return result

    return compared


class World:
    settings = property(lambda _: {})
    """More fields for both sources."""

    def __init__(self, seed):
        self._rng = random.Random(seed)
        self.repository = Repository()
        self.invariants = Invariants(self.repository)
        self.hub = ApiServer("hub", self.invariants.observe)
        self.clusters = self.invariants.clusters
        self.clusters.update({name: ApiServer(name, self.invariants.observe) for name in CLUSTERS})
        self.kubernetes = {name: Kubernetes(at, self._rng) for name, at in self.clusters.items()}
        self._links = {name: Link(self._rng) for name in ("scheduler", *CLUSTERS)}
        self._person = Connection(self.hub, Link(self._rng), "person")
        self._programs, self._troubles, self._backup, self._syncs = {}, set(), None, 0

    @contextlib.contextmanager
    def wired(self):
        """Git is modelled too. Objects' labels, merged status and events decide nothing, and would halve the speed."""
        idle = mock.Mock(return_value=Namespace(queue=Namespace(run=asyncio.Event().wait)))
        feedback = dict.fromkeys(("ObjectFeedback", "GroupFeedback", "Events", "export_metrics"), idle)
        with (
            mock.patch("nova_reconciler.controllers.git_source.reading.Repository", lambda *_: self.repository),
            mock.patch.multiple(scheduler, **feedback),
            mock.patch.object(Replanner, "plan", _compared(Replanner.plan, self.invariants)),
            mock.patch.object(sys, "argv", _FLAGS),
        ):
            yield

    async def start(self, *, apps=True):
        for model in NOVA_KINDS.values():
            self.hub.store(definition(resource_of(model)))
        for name in ("default", names.SYSTEM_NAMESPACE):
            self.hub.store(manifest("Namespace", name, namespace=None))
        self._models = [asyncio.create_task(model.run()) for model in self.kubernetes.values()]
        for name in CLUSTERS:
            self.join(name)
        first = [
            self.repository.new(kind, ("a", "b") if kind == "shares" else ("a",), self._rng.choice(SOURCES))
            for kind in (KINDS if apps else ())
        ]
        self.repository.add(*(app for app in first if self._rng.random() < 0.6 or app.kind in ("group", "shares")))
        for name, more in zip(SOURCES, ({}, {"destination": _EVERYWHERE}), strict=True):
            spec = {"url": "/repository", "path": name, "interval": "30s", **self.settings, **more}
            self.hub.store(manifest("GitSource", name, "nova.elotl.co/v1alpha1", namespace=None, spec=spec))
        self.invariants.pushed()
        for name in self._links:
            self._launch(name)
        await self._until_rolled_out()
        for key in list(self.clusters["a"].objects["Namespace"]):
            self.clusters["a"].store(claim("someone-elses", key.name))

    def _launch(self, name):
        self._programs[name] = asyncio.create_task(self._scheduler() if name == "scheduler" else self._agent(name))
        self._programs[name].add_done_callback(partial(self._ended, name))

    def _ended(self, name, task):
        if not task.cancelled():
            self.invariants.fail("no program ends", f"{name}: {task.exception()!r}")

    async def _scheduler(self):
        connect = partial(Connection, self.hub, self._links["scheduler"])
        arguments = scheduler.flags().parse_args()
        core = scheduler._core(arguments, connect(names.SCHEDULER), connect(names.GIT_SYNC), None)
        placing = scheduler._placing(arguments, core)
        await persist("discovering", core.cache.discover)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(core.store.informer.run())
            await core.cache.start(tasks)
            await core.store.informer.live.wait()
            for loop in placing.loops:
                tasks.create_task(loop())

    async def _agent(self, name):
        switches = {"orchestration_enabled": True, "rescheduling_enabled": True, "backpropagation": False}
        arguments = Namespace(
            cluster_name=name, heartbeat_interval=HEARTBEAT, namespace=names.SYSTEM_NAMESPACE, **switches
        )
        local = Connection(self.clusters[name], Link(self._rng), names.AGENT)
        await agent._work(arguments, Connection(self.hub, self._links[name], names.AGENT), local)

    async def act(self, action, *arguments):
        head = self.repository.head
        self.invariants.steps["edit or fault"] += 1
        if asyncio.iscoroutine(result := getattr(self, action)(*arguments)):
            with contextlib.suppress(BadInput, Failure, KubeError):
                await result
        if self.repository.head != head:
            self._announce_push()

    def _announce_push(self):
        self.invariants.pushed()
        self._syncs += 1
        # Several small commits can add up to a mass deletion, which is meant.
        asked = {names.SYNC_REQUESTED: str(self._syncs), names.APPROVED_COMMIT: self.repository.head}
        for key in self._rng.sample(SOURCE_KEYS, len(SOURCE_KEYS)):
            self.hub.change(key, {"metadata": {"annotations": asked}})

    async def settle(self):
        """Ends every fault. The fleet then has to reach the newest commit, and to say so."""
        await asyncio.gather(*self._troubles)
        for name in CLUSTERS:
            self.join(name)
            await self.act("uncordon", name)
        self.repository.add(*(_mended(app) for app in self.repository.apps.values()))
        self._announce_push()
        await self._until_rolled_out()

    async def _until_rolled_out(self):
        for second in range(_LONGEST_RECOVERY):
            statuses = [self.hub.get(key).get("status", {}) for key in SOURCE_KEYS]
            behind = [status for status in statuses if status.get("rolledOutCommit") != self.repository.head]
            if self.invariants.violation or not behind:
                return
            if second % 5 == 4:
                await self._unblock()
                for status in behind:
                    self._drop_jobs_of_unknown_result(status)
            await asyncio.sleep(1)
        self.invariants.fail("the fleet converges", str([(s.get("rollout"), s.get("errors")) for s in behind]))

    async def _unblock(self):
        await self.approve()

    def _drop_jobs_of_unknown_result(self, status):
        """One that expired unseen is rightly never green, until a person takes it out."""
        for app in list(self.repository.apps.values()):
            lines = dig(status, "rollout", "progressingObjects") or ()
            if any(
                f"{app.workload}:" in line and ("result is unknown" in line or "it failed" in line) for line in lines
            ):
                self.repository.remove(app)
                self._announce_push()

    async def stop(self):
        tasks = [*self._programs.values(), *self._models, *self._troubles]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    # Edits in Git. An application is named by a number, so that a history still runs when part of it is left out.

    def _app(self, number, *kinds):
        apps = [app for app in self.repository.apps.values() if app.kind in (kinds or KINDS)]
        return apps[number % len(apps)] if apps else None

    def move(self, number, clusters):
        self.repository.edit(self._app(number), clusters=tuple(clusters))

    def revert(self, number):
        self.repository.revert(self._app(number))

    def mistype(self, number):
        self.repository.edit(app := self._app(number), has_typo=not app.has_typo)

    def scale(self, number, replicas):
        if app := self._app(number, "group", "shares", "loose"):
            self.repository.edit(app, replicas=replicas)

    def release(self, number, image):
        self.repository.edit(self._app(number), image=image)

    def configure(self, number):
        self.repository.edit(app := self._app(number), settings=app.settings + 1)

    def add(self, kind, clusters):
        if len(self.repository.apps) < 8:
            self.repository.add(self.repository.new(kind, tuple(clusters), self._rng.choice(SOURCES)))

    def rename(self, number):
        if (app := self._app(number)).kind != "operator":
            self.repository.remove(app, replace(app, name=self.repository.new(app.kind, ()).name))

    def delete(self, number):
        if len(self.repository.apps) > 4 and (app := self._app(number)).kind != "operator":
            self.repository.remove(app)

    def relocate(self, number):
        self.repository.relocate(self._app(number))

    # What people do on the hub.

    def convert(self, number):
        """Gives a source a destination, or takes it away."""
        is_direct = "destination" in self.hub.get(key := SOURCE_KEYS[number % 2])["spec"]
        self.hub.change(key, {"spec": {"destination": None if is_direct else _EVERYWHERE}})

    async def cordon(self, name):
        await fleet.set_spec(self._person, name, unschedulable=True)

    async def drain(self, name):
        await fleet.set_spec(self._person, name, unschedulable=True, draining=True)

    async def uncordon(self, name):
        await fleet.set_spec(self._person, name, unschedulable=None, draining=None)

    async def remove(self, name):
        await fleet.remove(self._person, name, force=False)

    def join(self, name):
        if not self.hub.get(Key.cluster_scoped(CLUSTER, name)):
            self.hub.store(CLUSTER_RESOURCE.manifest(name, spec={}))

    async def approve(self):
        """Only where the cluster answers: a person who approves for a silent one has stopped its pods."""
        await (store := ScheduleStore(self._person)).load()
        for key, here in store.standing.items():
            waiting = [name for name, standing in here.items() if standing.entry.move.awaits_approval]
            if waiting and all(self._answers(name) for name in waiting):
                self.invariants.approved.add(key.name)
                with contextlib.suppress(BadInput, Failure):
                    await fleet.approve_move(self._person, key.kind, key.name, key.namespace)

    def _answers(self, name):
        conditions = dig(self.hub.get(Key.cluster_scoped(CLUSTER, name)), "status", "conditions") or ()
        return any((found["type"], found["status"]) == ("Ready", "True") for found in conditions)

    def delete_on_hub(self, number):
        """A Namespace or a CRD that Git still has, with all that it holds."""
        app = self._app(number)
        crd = Key("", "databases.example.com", "CustomResourceDefinition", "apiextensions.k8s.io")
        if self.hub.get(key := crd if app.kind == "operator" else Key("", app.namespace or SHARED, "Namespace")):
            self.hub.remove(key)

    def back_up(self):
        self._backup = self.hub.backup()

    def restore(self):
        if self._backup:
            self.hub.restore(self._backup)

    # Faults, each of which ends by itself.

    def _for(self, seconds, end):
        async def later():
            await asyncio.sleep(seconds)
            end()

        self._troubles.add(asyncio.create_task(later()))

    def restart(self, name, seconds):
        if program := self._programs.pop(name, None):
            program.cancel()
            self._for(seconds, partial(self._launch, name))

    def stall(self, name, seconds):
        self.clusters[name].running.clear()
        self._for(seconds, self.clusters[name].running.set)

    def cut_off(self, name, seconds):
        self._links[name].is_cut = True
        self._for(seconds, partial(setattr, self._links[name], "is_cut", False))

    def delay(self, name, seconds):
        self._links[name].is_flaky = True
        self._for(seconds, partial(setattr, self._links[name], "is_flaky", False))


def _mended(app):
    return replace(app, has_typo=False, image=app.image.replace("broken", "app"))
