"""A directory with a configuration and its state, in which an engine runs."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .cloud import Cloud


@dataclass(frozen=True)
class Ran:
    code: int
    output: str


@dataclass(frozen=True)
class Instance:
    type: str
    id: str
    attributes: str


@dataclass(frozen=True)
class Workspace:
    directory: Path

    def copy(self) -> "Workspace":
        directory = Path(tempfile.mkdtemp(dir=self.directory.parent))
        shutil.copytree(self.directory, directory, symlinks=True, dirs_exist_ok=True)
        return Workspace(directory)

    def run(self, cloud: Cloud, *command: str | Path) -> Ran:
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                [*command, "-no-color", "-input=false"],
                cwd=self.directory,
                env=environment(cloud),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            try:
                code = cloud.serve_until_exit(process)
            except TimeoutError as error:
                output.seek(0)
                error.add_note(output.read().decode())
                raise
            output.seek(0)
            return Ran(code, output.read().decode())

    def instances(self) -> dict[str, Instance]:
        """What the state holds, by address. A tainted or deposed object says so in its address."""
        file = self.directory / "terraform.tfstate"
        text = file.read_text() if file.exists() else ""
        found = {}
        for resource in json.loads(text or "{}").get("resources", []):
            for each in resource["instances"] if resource["mode"] == "managed" else []:
                address = f"{resource['type']}.{resource['name']}"
                address += f"[{each['index_key']}]" if "index_key" in each else ""
                address += " (deposed)" if "deposed" in each else ""
                address += " (tainted)" if each.get("status") == "tainted" else ""
                attributes = each["attributes"]
                found[address] = Instance(resource["type"], attributes.get("id") or "", json.dumps(attributes))
        return found


def environment(cloud: Cloud) -> dict[str, str]:
    """Of the caller's variables only these three are passed on, so no real credentials or endpoints are."""
    inherited = {name: os.environ[name] for name in ("PATH", "HOME", "XDG_CACHE_HOME") if name in os.environ}
    return inherited | {
        "AWS_ENDPOINT_URL": cloud.url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "TF_CLI_CONFIG_FILE": os.devnull,
        "CHECKPOINT_DISABLE": "1",
        # Starting the provider is most of the sweep's cost, and these make it cheaper.
        "GOGC": "off",
        "GOMEMLIMIT": "1GiB",
        "TF_DISABLE_PLUGIN_TLS": "1",
        # The provider's switch for replaying its own tests. Outside them it only takes the sleeps out of its waiters,
        # which would otherwise spend minutes on each database that moto makes at once.
        "VCR_MODE": "REPLAY_ONLY",
        "VCR_PATH": os.devnull,
    }
