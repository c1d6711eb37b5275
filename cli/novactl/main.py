"""The `novactl` program. A command's module is imported only when that command runs, to start quickly."""

import atexit
import gc
import importlib
import io
import keyword
import sys

import typer

from novactl.output import Failure, complain

# Each is a module under `commands`, with a function of that name or a Typer called `app`. Keywords gain a `_`.
COMMANDS = (
    "plan",
    "diff",
    "resilience",
    "explain",
    "render",
    "validate",
    "kinds",
    "snapshot",
    "source",
    "wait",
    "rollout",
    "freeze",
    "unfreeze",
    "get",
    "status",
    "drift",
    "ui",
    "diagnostics",
    "cluster",
    "move",
    "recovery",
    "token",
    "install",
    "uninstall",
    "kubectl-install",
    "import",
    "sandbox",
    "demo",
)
_ALLOCATIONS_PER_COLLECTION = 500_000
# These need nearly all that they allocate until they exit.
_ONE_PLAN = ("plan", "explain", "render", "validate")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"novactl {version('nova-gitops')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Print the version."),
) -> None:
    """Place Kubernetes manifests on a fleet of clusters."""


def build_app(arguments: list[str]) -> typer.Typer:
    # Typer's own tracebacks print local variables, which may hold Secrets.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        identifier = name.replace("-", "_") + "_" * keyword.iskeyword(name)
        module = importlib.import_module(f"novactl.commands.{identifier}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(getattr(module, identifier))
    return app


def main() -> None:
    # Reports have arrows and users' names, and are often redirected to a file where the locale is ASCII.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # By default the cycle collector walks a large input over and over, and once more at exit, to find next to nothing.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    if sys.argv[1:2] and sys.argv[1] in _ONE_PLAN and "--watch" not in sys.argv:
        gc.disable()
    atexit.register(gc.freeze)
    # A process that parses is idle until a thread here has read its results, which waits this long at each read.
    sys.setswitchinterval(0.0002)
    try:
        build_app(sys.argv[1:])(prog_name="novactl")
    except Failure as failure:
        for line in failure.lines:
            complain(line)
        raise SystemExit(failure.code) from None
