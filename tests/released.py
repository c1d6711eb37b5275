"""The last release, taken from the repository's own history and run by this interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMIT = "508924a"
ROOT = Path(__file__).parents[1]
_FOLDERS = ("schemas", "kube", "reconciler", "agent", "cli")


def python(*arguments, stdin=None, env=None):
    """What this checkout's code prints."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Release:
    def __init__(self, folder):
        if subprocess.run(["git", "cat-file", "-e", f"{COMMIT}^{{commit}}"], cwd=ROOT, capture_output=True).returncode:
            pytest.skip(
                f"this checkout lacks the released commit {COMMIT}; in a shallow clone, `git fetch --unshallow`"
            )
        archive = subprocess.run(
            ["git", "archive", COMMIT, "charts", *_FOLDERS], cwd=ROOT, check=True, capture_output=True
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        self.folder = folder
        self._env = {"PYTHONPATH": os.pathsep.join(str(folder / name) for name in _FOLDERS)}
        assert self.python("-c", "import novactl; print(novactl.__file__)").startswith(str(folder))

    def python(self, *arguments, stdin=None):
        """What the release's code prints. Programs that it starts run the release too."""
        return python(*arguments, stdin=stdin, env=self._env)

    def novactl(self, *arguments):
        return self.python("-c", "from novactl.main import main; main()", *arguments)
