"""A user's groups from an LDAP directory, set up by the files of a mounted Secret."""

import math
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import ldap3
from ldap3.core.exceptions import LDAPException
from ldap3.utils.conv import escape_filter_chars

from monoceros.config.scalars import parse_bool

SECRETS_VARIABLE = "MONOCEROS_LDAP_SECRETS"
_SECRETS_FOLDER = "/run/secrets/ldap"
_COMMON_NAME = re.compile(r"\s*cn\s*=\s*((?:\\.|[^\\,+])+)", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2})|\\(.)")


@dataclass(frozen=True, slots=True)
class Directory:
    host: str
    port: int
    base: str
    filter: str
    group_attribute: str
    bind_user: str
    bind_password: str = field(repr=False)
    tls: bool
    insecure: bool


def read_directory() -> Directory:
    """Read for each look-up, so that a rotated password needs no restart. Raises ValueError."""
    folder = Path(os.environ.get(SECRETS_VARIABLE) or _SECRETS_FOLDER)

    def read(name: str, default: str = "") -> str:
        path = folder / name
        try:
            text = path.read_text("utf-8-sig").strip() if path.exists() else ""
        except OSError as error:
            raise ValueError(f"cannot read the LDAP setting {path}: {error.strerror}") from error
        if not (text or default):
            raise ValueError(f"the LDAP setting {path} is missing")
        return text or default

    host, port, search_filter = read("Host"), read("Port"), read("Filter")
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"the LDAP setting {folder / 'Port'} is not a port number")
    if "%s" not in search_filter:
        raise ValueError(f"the LDAP setting {folder / 'Filter'} has no %s for the user's name")
    return Directory(
        host=host,
        port=int(port),
        base=read("BaseDN"),
        filter=search_filter,
        group_attribute=read("GroupAttr", "memberOf"),
        bind_user=read("BindUser"),
        bind_password=read("BindPassword"),
        tls=parse_bool(read("SSL", "false")),
        insecure=parse_bool(read("Insecure", "false")),
    )


def ldap_groups(user: str, timeout_s: float) -> list[str]:
    """Blocks. Raises LookupError or ValueError."""
    directory = read_directory()
    try:
        return [_common_name(name) for name in _search(directory, user, math.ceil(timeout_s))]
    except LDAPException as error:
        raise LookupError(f"LDAP at {directory.host}:{directory.port} failed: {error}") from error


def _search(directory: Directory, user: str, timeout_s: int) -> list[str]:
    server = ldap3.Server(
        directory.host,
        directory.port,
        use_ssl=directory.tls,
        tls=ldap3.Tls(validate=ssl.CERT_NONE if directory.insecure else ssl.CERT_REQUIRED),
        get_info=ldap3.NONE,
        connect_timeout=timeout_s,
    )
    with ldap3.Connection(
        server,
        directory.bind_user,
        directory.bind_password,
        auto_bind=True,
        auto_referrals=False,  # A referral would send our password to another server.
        raise_exceptions=True,
        read_only=True,
        receive_timeout=timeout_s,
    ) as connection:
        connection.search(
            directory.base,
            directory.filter.replace("%s", escape_filter_chars(user)),
            dereference_aliases=ldap3.DEREF_NEVER,
            attributes=[directory.group_attribute],
        )
        return [
            value.decode(errors="replace")
            for entry in connection.response
            for value in entry.get("raw_attributes", {}).get(directory.group_attribute) or ()
        ]


def _common_name(distinguished_name: str) -> str:
    """`ops` from `CN=ops,DC=example`. A value of any other form is taken as the group's name."""
    found = _COMMON_NAME.match(distinguished_name)
    if found is None:
        return distinguished_name
    name = _ESCAPE.sub(lambda part: part[2] or bytes([int(part[1], 16)]), found[1].encode())
    return name.decode(errors="replace").strip()
