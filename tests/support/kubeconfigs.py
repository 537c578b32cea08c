"""Kubeconfigs with any user and cluster settings."""

import json

SERVER = "https://127.0.0.1:1"


def kubeconfig(path, user, server=SERVER, **cluster):
    document = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "u", "user": user}],
    }
    path.write_text(json.dumps(document))
    return path
