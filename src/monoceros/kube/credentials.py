"""Where the API server is and who we are, from a kubeconfig or the pod's service account.

Tokens and certificates are read here. kubernetes-asyncio takes seconds and tens of megabytes to
import, so it is loaded only for a user with an exec plugin or an auth provider.
"""

import base64
import os
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from yarl import URL

from monoceros.kube.errors import CredentialsError

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_IMPERSONATION_KEYS = ("as", "as-uid", "as-groups", "as-user-extra")

_Section = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Credentials:
    server: str
    authorization: str
    """The value of the header, or empty."""
    authority: bytes
    certificate: bytes
    key: bytes
    insecure: bool
    server_name: str | None
    proxy: str | None
    namespace: str
    """The context's, or empty."""

    def tls_context(self) -> ssl.SSLContext:
        try:
            # PEM is ASCII, but a byte order mark or a comment around it may not be.
            authority = self.authority.decode("ascii", "ignore")
            context = ssl.create_default_context(cadata=authority or None)
            # Trust what kubectl trusts: an intermediate authority, and the older cluster
            # authorities that lack extensions on which Python 3.13 insists.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if self.insecure:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            if self.certificate:
                # The ssl module reads a private key only from a file.
                with tempfile.NamedTemporaryFile() as pair:
                    pair.write(self.certificate + b"\n" + self.key)
                    pair.flush()
                    context.load_cert_chain(pair.name, password=_refuse_passphrase)
        except (OSError, ValueError) as error:
            raise CredentialsError(f"cannot use the cluster's certificates: {error}") from error
        return context


def _refuse_passphrase() -> str:
    """OpenSSL would otherwise ask for one on the terminal, and wait."""
    raise ValueError("the client key is encrypted")


async def load_credentials(kubeconfig: Path | None, context: str = "") -> Credentials:
    """Tries the given file, then $KUBECONFIG, the service account, and ~/.kube/config.

    The service account has no contexts, so it is passed over when one is named.
    """
    listed = [Path(part) for part in os.environ.get("KUBECONFIG", "").split(os.pathsep) if part]
    if not (kubeconfig or listed or context) and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _from_sections("the service account", *_in_cluster(), "")
    if kubeconfig is not None:
        paths = [kubeconfig.expanduser()]
    else:
        candidates = listed or [Path.home() / ".kube" / "config"]
        paths = [path for path in candidates if path.exists()]
        if not paths:
            raise CredentialsError(
                f"there is no kubeconfig at {candidates[0]}; name one with --kubeconfig"
            )
    source = f"kubeconfig {paths[0]}"
    try:
        documents = [_read_kubeconfig(path) for path in paths]
        context = context or _current_context(documents, source)
        cluster, user, namespace = _look_up(documents, context, source)
    except (AttributeError, KeyError, TypeError) as error:
        raise CredentialsError(f"{paths[0]} is not laid out as a kubeconfig") from error
    if any(user.get(key) for key in _IMPERSONATION_KEYS):
        # To pass over it would be to act with other rights than were meant.
        raise CredentialsError(f"{source} impersonates another user, which is not supported")
    if user.get("exec") or user.get("auth-provider"):
        user = await _from_plugin(paths, context, source)
    return _from_sections(source, cluster, user, namespace)


def _in_cluster() -> tuple[_Section, _Section]:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": _SERVICE_ACCOUNT / "ca.crt"}
    return cluster, {"tokenFile": _SERVICE_ACCOUNT / "token"}


def _read_kubeconfig(path: Path) -> _Section:
    try:
        document: _Section = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise CredentialsError(f"cannot read kubeconfig {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        place = f" (line {mark.line + 1})" if mark else ""
        raise CredentialsError(f"kubeconfig {path} is not valid YAML{place}") from error
    for kind in ("cluster", "user"):
        for entry in document.get(f"{kind}s") or ():
            section = entry.get(kind) or {}
            section.update(
                {key: path.parent / section[key] for key in _PATH_KEYS if section.get(key)}
            )
    return document


def _current_context(documents: list[_Section], source: str) -> str:
    for document in documents:
        if current := document.get("current-context"):
            return str(current)
    raise CredentialsError(f"{source} has no current-context; name one with --context")


def _look_up(
    documents: list[_Section], context_name: str, source: str
) -> tuple[_Section, _Section, str]:
    """A context's cluster, user and namespace. As in kubectl, the first file to have one wins."""

    def named(kind: str, name: str) -> _Section:
        for document in documents:
            for entry in document.get(f"{kind}s") or ():
                if str(entry["name"]) == str(name):
                    return dict(entry.get(kind) or {})
        raise CredentialsError(f"{source} has no {kind} named {name!r}")

    context = named("context", context_name)
    user = named("user", context["user"]) if context.get("user") else {}
    return named("cluster", context["cluster"]), user, str(context.get("namespace") or "")


async def _from_plugin(paths: list[Path], context: str, source: str) -> _Section:
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config import load_kube_config

    found = Configuration()
    try:
        await load_kube_config(
            os.pathsep.join(map(str, paths)), context, client_configuration=found
        )
    except Exception as error:  # A plugin can fail in any way.
        raise CredentialsError(f"the credential plugin of {source} failed: {error}") from error
    return {
        "token": found.api_key.get("BearerToken", "").removeprefix("Bearer "),
        "client-certificate": found.cert_file,
        "client-key": found.key_file,
    }


def _from_sections(source: str, cluster: _Section, user: _Section, namespace: str) -> Credentials:
    server = str(cluster.get("server", "")).rstrip("/")
    if not _is_url(server):
        raise CredentialsError(f"{source} gives the server as {server!r}, which is not a URL")
    proxy = str(cluster.get("proxy-url") or "")
    if proxy and not _is_url(proxy):
        raise CredentialsError(f"{source} has a proxy-url that is neither http:// nor https://")
    try:
        return Credentials(
            server=server,
            authorization=_authorization(user),
            authority=_data_or_file(cluster, "certificate-authority"),
            certificate=_data_or_file(user, "client-certificate"),
            key=_data_or_file(user, "client-key"),
            insecure=bool(cluster.get("insecure-skip-tls-verify")),
            server_name=cluster.get("tls-server-name") or None,
            proxy=proxy or None,
            namespace=namespace,
        )
    except (OSError, TypeError, ValueError) as error:
        raise CredentialsError(f"cannot use {source}: {error}") from error


def _is_url(text: str) -> bool:
    try:
        url = URL(text)
    except ValueError:
        return False
    return url.scheme in ("https", "http") and bool(url.host)


def _authorization(user: _Section) -> str:
    token = Path(user["tokenFile"]).read_text() if user.get("tokenFile") else user.get("token")
    if token:
        token = str(token).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("its token has a line break or another character that no token has")
        return f"Bearer {token}"
    if user.get("username"):
        pair = f"{user['username']}:{user.get('password', '')}"
        return f"Basic {base64.b64encode(pair.encode()).decode()}"
    return ""


def _data_or_file(section: _Section, key: str) -> bytes:
    if section.get(f"{key}-data"):
        return base64.b64decode(section[f"{key}-data"])
    return Path(section[key]).read_bytes() if section.get(key) else b""
