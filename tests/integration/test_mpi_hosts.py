"""MPICH across two network namespaces, each with its own hostname and temporary directory."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.cli import run_command
from tests.support.mpi import get_launcher_command, requires_mpich, run_process
from wavemedoids.cli.commands.demo import write_export

pytestmark = [pytest.mark.mpi, requires_mpich]

ADDRESSES = ("192.0.2.1", "192.0.2.2")  # reserved for documentation, and routed only by the pair
INTERFACE = "link0"
# Hydra calls it in place of ssh, as `remote-shell -x HOST COMMAND...`.
REMOTE_SHELL = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
shift
exec ip netns exec {namespace} unshare --uts sh -c \\
    "hostname second-host && mount -t tmpfs tmpfs $TMPDIR && $*"
"""


@pytest.fixture
def namespaces():
    """Return two new network namespaces, connected to each other and to nothing else."""
    if not (shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("needs ip (iproute2) and unshare (util-linux)")
    first, second = names = [f"wavemedoids-{os.getpid()}-{index}" for index in range(2)]
    commands = [f"netns add {name}" for name in names]
    commands.append(
        f"-n {first} link add {INTERFACE} type veth peer name {INTERFACE} netns {second}"
    )
    for name, address in zip(names, ADDRESSES, strict=True):
        commands.append(f"-n {name} address add {address}/24 dev {INTERFACE}")
        commands += [f"-n {name} link set {device} up" for device in ("lo", INTERFACE)]
    commands.append(f"netns exec {second} unshare --uts true")
    try:
        for command in commands:
            if (process := run_process("ip", *command.split())).returncode:
                pytest.skip(f"cannot set up network namespaces: {process.stderr.strip()}")
        yield names
    finally:
        for name in names:
            run_process("ip", "netns", "delete", name)


def test_cluster_on_two_hosts_writes_identical_labels(namespaces, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_export(Path("export"))
    Path("scratch").mkdir()
    remote_shell = tmp_path / "remote-shell"
    remote_shell.write_text(REMOTE_SHELL.format(namespace=namespaces[1]))
    remote_shell.chmod(0o755)
    arguments = ["cluster", "export/february.csv", "--per", "day", "-k", "4"]
    script = "import os; from wavemedoids.cli.main import main; main(); "
    script += "open(f'{os.uname().nodename}.host', 'w').close()"
    process = run_process(
        *("ip", "netns", "exec", namespaces[0], *get_launcher_command(2)),
        *("-hosts", ",".join(ADDRESSES), "-iface", INTERFACE),
        *("-launcher", "ssh", "-launcher-exec", remote_shell),
        *(sys.executable, "-c", script, *arguments, "-o", "parallel"),
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
    )
    assert process.returncode == 0, process.stderr
    assert len(list(tmp_path.glob("*.host"))) == 2
    run_command(*arguments, "-o", "serial")
    assert Path("parallel/labels.csv").read_bytes() == Path("serial/labels.csv").read_bytes()
