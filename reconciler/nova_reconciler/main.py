"""The `nova-scheduler` program: its flags, and how its loops are put together."""

import argparse
import asyncio
import logging
from pathlib import Path

from platformdirs import user_cache_path

from nova_kube.client import Client
from nova_kube.flags import add_duration, add_switch
from nova_kube.http_server import address
from nova_kube.logs import start_logging
from nova_kube.replica import Replica, add_replica_flags
from nova_kube.tasks import persist, serve
from nova_reconciler.advancing.fleet_state import Periods
from nova_reconciler.controllers.cluster.controller import ClusterController
from nova_reconciler.controllers.cluster.liveness import Liveness
from nova_reconciler.controllers.git_source.commit_status import CommitStatuses
from nova_reconciler.controllers.git_source.hub_writer import HubWriter
from nova_reconciler.controllers.git_source.notifications import Notifications
from nova_reconciler.controllers.git_source.status import SourceStatus
from nova_reconciler.controllers.git_source.sync import GitSync
from nova_reconciler.controllers.git_source.watching import LocalWatcher
from nova_reconciler.controllers.git_source.webhook import git_routes
from nova_reconciler.controllers.housekeeping import Housekeeping
from nova_reconciler.controllers.metrics import export_metrics
from nova_reconciler.controllers.scheduling.loop import PlanningLoop
from nova_reconciler.controllers.status.drift_history import DriftHistory
from nova_reconciler.controllers.status.events import Events
from nova_reconciler.controllers.status.groups import GroupFeedback
from nova_reconciler.controllers.status.objects import ObjectFeedback
from nova_reconciler.controllers.status.pacing import Pacing
from nova_reconciler.core import Core, Feature
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.heartbeats import Heartbeats
from nova_reconciler.hub.install import install
from nova_reconciler.hub.revisions import Revisions
from nova_reconciler.hub.schedules import ScheduleStore
from nova_reconciler.planning.snapshot import Options
from nova_reconciler.provisioning import feature as provisioning
from nova_reconciler.recovery import feature as recovery
from nova_reconciler.registration import feature as registration
from nova_schemas.names import GIT_SYNC, SCHEDULER, SYSTEM_NAMESPACE

log = logging.getLogger("nova_reconciler")
_FEATURES = (registration, recovery, provisioning)


def flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("nova-scheduler", description="Syncs Git to the hub and places the hub's objects.")
    parser.add_argument("--kubeconfig", help="for the hub (default $KUBECONFIG)")
    parser.add_argument("--context", help="the context in --kubeconfig")
    parser.add_argument(
        "--cache-dir",
        type=Path,
        default=user_cache_path("nova") / "git",
        help="where repositories and charts are kept (default a folder in the user's cache)",
    )
    parser.add_argument(
        "--webhook-address", type=address, metavar="HOST:PORT", help="where to listen for pushes and alerts"
    )
    parser.add_argument("--advertise-address", metavar="HOST", help="where standbys reach this replica's webhooks")
    add_switch(parser, "--multi-cluster-capacity", False, "spill replicas, not whole units, unless a policy says")
    add_switch(parser, "--luna-management-enabled", False, "label pods for Luna on clusters that run it")
    add_switch(parser, "--global-services", True, "add Cilium's global-service annotations")
    add_duration(parser, "--not-ready-after", "40s", "silence before a cluster takes nothing new")
    add_duration(parser, "--lost-after", "5m", "silence before a cluster's workloads fail over")
    add_duration(parser, "--unschedulable-after", "2m", "how long a pod may stay unschedulable before a move")
    add_duration(parser, "--unschedulable-autoscaled-after", "10m", "the same, on an autoscaled cluster")
    add_duration(parser, "--return-after", "5m", "how long an earlier tier must have room, for returnToPreferred")
    add_duration(parser, "--group-quiet-period", "1s", "wait for more members of a group that is not from a GitSource")
    for feature in _FEATURES:
        feature.add_flags(parser)
    add_replica_flags(parser)
    return parser


async def run(args: argparse.Namespace) -> None:
    async with (
        Client(args.kubeconfig, args.context, manager=SCHEDULER) as client,
        Client(args.kubeconfig, args.context, manager=GIT_SYNC) as git_client,
        Client(args.kubeconfig, args.context, manager=SCHEDULER) as elector,
    ):
        replica = Replica(args, elector, SYSTEM_NAMESPACE, SCHEDULER)
        core = _core(args, client, git_client, replica)
        features = [_placing(args, core), *(feature.assemble(args, core) for feature in _FEATURES)]
        routes = [route for feature in features for route in feature.routes]
        async with (
            replica.answering(args.webhook_address, routes, args.advertise_address),
            replica.leading(client, git_client),
        ):
            replica.waits_for = "the hub's objects"
            await persist("installing Nova's kinds", lambda: install(client, core.planning.inputs.options))
            await persist("discovering the hub's kinds", core.cache.discover)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(core.store.informer.run())
                await core.cache.start(tasks)
                await core.store.informer.live.wait()
                log.info("read %d objects from the hub", len(core.cache.objects))
                replica.waits_for = None
                for feature in features:
                    for loop in feature.loops:
                        tasks.create_task(loop())


def _core(args: argparse.Namespace, client: Client, git_client: Client, replica: Replica) -> Core:
    options = Options(
        args.multi_cluster_capacity,
        args.luna_management_enabled,
        args.global_services,
        args.create_cluster_if_needed,
        args.max_created_clusters,
    )
    periods = Periods(args.unschedulable_after, args.unschedulable_autoscaled_after, args.return_after)
    cache, store, revisions = HubCache(client), ScheduleStore(client), Revisions()
    planning = PlanningLoop(client, cache, store, revisions, options, periods, args.group_quiet_period)
    sync = GitSync(client, HubWriter(git_client, client, cache), cache, revisions, planning, args.cache_dir)
    return Core(client, replica, cache, store, planning, sync)


def _placing(args: argparse.Namespace, core: Core) -> Feature:
    client, cache, planning, sync = core.client, core.cache, core.planning, core.sync
    heartbeats, liveness = Heartbeats(client), Liveness(args.not_ready_after, args.lost_after)
    clusters = ClusterController(client, cache, planning, core.store, heartbeats, liveness)
    pacing = Pacing(planning)
    events = Events(client, cache, planning, pacing)
    export_metrics(cache, planning, heartbeats)
    loops = [
        planning.run,
        clusters.run,
        sync.queue.run,
        LocalWatcher(cache, sync.queue.add).run,
        events.queue.run,
        DriftHistory(client, planning).queue.run,
        SourceStatus(client, cache, planning, sync).queue.run,
        ObjectFeedback(client, cache, planning, events, pacing).queue.run,
        GroupFeedback(client, cache, planning, events, pacing).queue.run,
        Notifications(client, cache).queue.run,
        CommitStatuses(client, cache).queue.run,
        Housekeeping(client, cache).queue.run,
    ]
    return Feature(loops, git_routes(cache, sync.queue.add))


def main() -> None:
    args = flags().parse_args()
    start_logging(args.log_format, verbose=args.verbose)
    serve(run(args))


if __name__ == "__main__":
    main()
