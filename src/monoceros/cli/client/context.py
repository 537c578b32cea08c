"""The namespace that kubectl would use."""

import os
from contextlib import suppress
from pathlib import Path

import yaml


def context_namespace(kubeconfig: Path | None) -> str:
    """Empty if there is none. Faults in the files are reported when the credentials are read."""
    listed = [Path(part) for part in os.environ.get("KUBECONFIG", "").split(os.pathsep) if part]
    current, namespaces = "", dict[str, str]()
    for path in [kubeconfig] if kubeconfig else listed or [Path("~/.kube/config")]:
        with suppress(OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
            document = yaml.safe_load(path.expanduser().read_bytes())
            current = current or document.get("current-context", "")
            for entry in document.get("contexts") or ():
                namespaces.setdefault(entry["name"], entry["context"].get("namespace") or "")
    return str(namespaces.get(current, ""))
