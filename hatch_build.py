"""Hatchling's build, with machine code for the main job in the wheel. An editable has none."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from hatchling.build import *  # noqa: F403  # the hooks of a build backend
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def get_requires_for_build_wheel(config_settings=None):
    """The package is run to be compiled, so it needs all that it needs later."""
    return tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]["dependencies"]


class Precompile(BuildHookInterface):
    def initialize(self, version, build_data):
        self.folder = tempfile.TemporaryDirectory()
        if version != "editable":
            # pip reaches its build environment through PYTHONPATH.
            paths = os.pathsep.join(["src", os.environ.get("PYTHONPATH", ".")])
            command = [sys.executable, "-B", "-m", "scripts.precompile", self.folder.name]
            subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": paths})
            build_data["force_include"][self.folder.name] = "hedgerow/_engine/shipped"

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
