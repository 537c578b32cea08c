"""Starts `monoceros admission` against the `cluster` fixture: `start_webhook(cluster)`."""

import sys

from monoceros import sandbox
from tests.support.live import pod


class Webhook:
    def __init__(self, cluster, kubeconfig=None):
        self.cluster = cluster
        self.port = sandbox.free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        command = [sys.executable, "-m", "monoceros", "admission", "--namespace", "yunikorn"]
        command += ["--kubeconfig", kubeconfig or cluster.kubeconfig]
        command += ["--listen", f"127.0.0.1:{self.port}", "--url", self.url]
        self.child = cluster.supervisor.spawn("admission", command, sandbox.clean_environment())

    def wait_ready(self):
        """Until the API server really calls it, which is a moment after it has registered."""
        self.child.wait_until(self._is_called)

    def _is_called(self):
        return '"Admitting"' in self.child.log() and (
            "yunikorn.apache.org/user.info"
            in dry_run(self.cluster.api, pod("probe"))["metadata"].get("annotations", {})
        )


def start_webhook(cluster, kubeconfig=None):
    """Namespace `default` must be processed, as it is unless the settings say otherwise."""
    webhook = Webhook(cluster, kubeconfig)
    webhook.wait_ready()
    return webhook


def dry_run(api, manifest):
    """The object as it would be stored."""
    path = api.path(manifest["kind"], "", manifest["metadata"].get("namespace", "default"))
    return api.request("POST", f"{path}?dryRun=All", manifest)
