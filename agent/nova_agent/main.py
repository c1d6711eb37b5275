"""The `nova-agent` program."""

import argparse
import asyncio
import contextlib
from functools import partial
from pathlib import Path

from nova_agent.apply.checkpoint import Checkpoint
from nova_agent.apply.controller import ObjectController, Settings
from nova_agent.hub.access import HubAccess
from nova_agent.hub.heartbeat import Heartbeat
from nova_agent.hub.schedules import ScheduleClient
from nova_kube.client import Client
from nova_kube.errors import UnknownKind, Unreachable
from nova_kube.flags import add_duration, add_switch
from nova_kube.logs import start_logging
from nova_kube.replica import Replica, add_replica_flags
from nova_kube.tasks import each, persist, serve
from nova_schemas.names import AGENT, SYSTEM_NAMESPACE


def flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "nova-agent", description="Applies one cluster's Schedules and reports to the hub."
    )
    parser.add_argument("--cluster-name", required=True, help="this cluster's name on the hub")
    parser.add_argument(
        "--control-plane-kubeconfig", required=True, help="an init kubeconfig, or a ready-made credential for the hub"
    )
    parser.add_argument(
        "--namespace", default=SYSTEM_NAMESPACE, help=f"for the agent's Secret and Lease (default {SYSTEM_NAMESPACE})"
    )
    parser.add_argument("--kubeconfig", help="for this cluster (default $KUBECONFIG, else the pod's service account)")
    parser.add_argument("--context", help="the context in --kubeconfig")
    add_duration(parser, "--heartbeat-interval", "10s", "time between heartbeats; keep it well below --not-ready-after")
    add_duration(parser, "--rotate-certificate-after", "720h", "when to renew it; at most two thirds of its life")
    add_switch(parser, "--orchestration-enabled", True, "apply and delete objects; if false, only report on them")
    add_switch(parser, "--rescheduling-enabled", True, "report unschedulable and unavailable workloads for moving")
    add_switch(parser, "--backpropagation", False, "mirror child ReplicaSets and Pods on the hub")
    add_replica_flags(parser)
    return parser


async def _watch_known_kind(controller: ObjectController, api_version: str, kind: str) -> None:
    with contextlib.suppress(UnknownKind):
        resource = await controller.discovery.resource(api_version, kind)
        # The watch goes on trying. One kind that cannot be listed must not keep the agent from its heartbeat.
        with contextlib.suppress(Unreachable):
            await controller.copies.watch(resource)


async def run(args: argparse.Namespace) -> None:
    async with (
        Client(args.kubeconfig, args.context, manager=AGENT) as local,
        Client(args.kubeconfig, args.context, manager=AGENT) as elector,
        # What the manager nova-agent has written counts as a placed object, which a Schedule may overwrite.
        Client(args.kubeconfig, args.context, manager="nova-registration") as safe,
    ):
        replica = Replica(args, elector, args.namespace, AGENT)
        access = HubAccess(
            safe, args.namespace, args.cluster_name, Path(args.control_plane_kubeconfig), args.rotate_certificate_after
        )
        async with replica.leading(local, safe):
            replica.waits_for = "a certificate from the hub"
            async with access.connected() as hub:
                hub.before_write, replica.waits_for = replica.may_act, None
                await _work(args, hub, local)


async def _work(args: argparse.Namespace, hub: Client, local: Client) -> None:
    settings = Settings(args.orchestration_enabled, args.rescheduling_enabled, args.backpropagation)
    async with asyncio.TaskGroup() as tasks:
        checkpoint = Checkpoint(local)
        controller = ObjectController(local, tasks, checkpoint, settings)
        await persist("reading the agent's state", checkpoint.load)
        # What was applied before must be known before the hub is asked, in case the hub has forgotten it.
        await each(
            checkpoint.kinds, lambda kind: persist(f"listing {kind[1]}", partial(_watch_known_kind, controller, *kind))
        )
        schedules = ScheduleClient(hub, args.cluster_name, controller, checkpoint)
        tasks.create_task(schedules.run())
        tasks.create_task(
            Heartbeat(
                hub, local, args.cluster_name, controller, schedules, args.heartbeat_interval, args.namespace
            ).run()
        )


def main() -> None:
    args = flags().parse_args()
    start_logging(args.log_format, verbose=args.verbose)
    serve(run(args))


if __name__ == "__main__":
    main()
