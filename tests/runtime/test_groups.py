"""Group resolvers: this machine's own accounts, and a real slapd on loopback."""

import asyncio
import grp
import json
import os
import pwd
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from monoceros import sandbox
from monoceros.model.effects import ResolveGroups
from monoceros.runtime.groups import Resolver
from monoceros.runtime.ldap import SECRETS_VARIABLE
from tests.support.live import node, pod, wait_for

SLAPD_CONFIG = """
include /etc/ldap/schema/core.schema
modulepath /usr/lib/ldap
moduleload back_mdb
moduleload memberof
database mdb
suffix "o=test"
rootdn "cn=admin,o=test"
rootpw secret
directory {folder}
"""

ENTRIES = r"""
dn: o=test
objectClass: organization

dn: cn=alice,o=test
objectClass: person
sn: A
memberOf: CN=analytics,o=test
memberOf: cn=Research\2C Europe,o=test

dn: cn=bob,o=test
objectClass: person
sn: B
"""


def resolve(user, resolver, timeout_s=30):
    async def story():
        return await Resolver(timeout_s).resolve(ResolveGroups(user, resolver))

    return asyncio.run(story())


def write_secrets(folder, port):
    values = {
        "Host": "127.0.0.1",
        "Port": port,
        "BaseDN": "o=test",
        "Filter": "(&(cn=%s))",
        "GroupAttr": "memberOf",
        "ReturnAttr": "memberOf",
        "BindUser": "cn=admin,o=test",
        "BindPassword": "secret",
    }
    for name, value in values.items():
        (folder / name).write_text(f"{value}\n")


@pytest.fixture(scope="module")
def slapd_port():
    slapd = shutil.which("slapd", path=f"{os.environ['PATH']}:/usr/sbin")
    if slapd is None or not Path("/etc/ldap/schema").is_dir():
        pytest.skip("needs Debian's package slapd; conda-forge's openldap has no server")
    with sandbox.Supervisor() as supervisor:
        config, port = supervisor.folder / "slapd.conf", sandbox.free_port()
        config.write_text(SLAPD_CONFIG.format(folder=supervisor.folder))
        loading = [slapd, "-T", "add", "-f", config]
        subprocess.run(loading, input=ENTRIES.lstrip().encode(), check=True)
        command = [slapd, "-d", "0", "-f", config, "-h", f"ldap://127.0.0.1:{port}"]

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        supervisor.spawn("slapd", command, {}).wait_until(listening)
        yield port


@pytest.fixture
def secrets(tmp_path, monkeypatch):
    monkeypatch.setenv(SECRETS_VARIABLE, str(tmp_path))
    return tmp_path


def test_the_operating_system_gives_the_primary_group_first():
    me = pwd.getpwuid(os.getuid())
    assert resolve(me.pw_name, "os").groups[0] == grp.getgrgid(me.pw_gid).gr_name
    assert "no user 'no-such-user'" in resolve("no-such-user", "os").error


def test_ldap_adds_common_names_and_a_name_is_never_a_pattern(secrets, slapd_port):
    write_secrets(secrets, slapd_port)
    assert resolve("alice", "ldap").groups == ("alice", "analytics", "Research, Europe")
    for name in ("bob", "*", "bob)(cn=*", "ali*"):
        assert resolve(name, "ldap").groups == (name,)


def test_a_wrong_password_is_an_error_that_does_not_show_it(secrets, slapd_port):
    write_secrets(secrets, slapd_port)
    (secrets / "BindPassword").write_text("hunter2")
    error = resolve("alice", "ldap").error
    assert "invalidCredentials" in error
    assert "hunter2" not in error


def test_a_silent_directory_times_out(secrets):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        write_secrets(secrets, silent.getsockname()[1])
        assert resolve("alice", "ldap", timeout_s=0.2).error == "no answer within 0.2 s"


def test_a_missing_setting_is_named(secrets):
    assert str(secrets / "Host") in resolve("alice", "ldap").error


@pytest.mark.cluster
def test_ldap_groups_open_a_queue(cluster, secrets, slapd_port):
    write_secrets(secrets, slapd_port)
    cluster.configure(
        "partitions: [{name: default, usergroupresolver: {type: ldap},"
        " queues: [{name: root, queues: [{name: a, submitacl: ' analytics'}]}]}]"
    )
    cluster.create(node("n1"))
    cluster.start_scheduler(environment={SECRETS_VARIABLE: str(secrets)})
    for user in ("alice", "bob"):
        identity = {"yunikorn.apache.org/user.info": json.dumps({"user": user})}
        cluster.create(pod(user, app=user, queue="root.a", annotations=identity))

    assert cluster.wait_bound("alice") == "n1"
    wait_for(lambda: cluster.phase("bob") == "Failed")
