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
        wait_called(self.cluster, self.child)


def wait_called(cluster, child):
    """Until the API server calls both webhooks, which is a moment after they are registered."""

    def mutated():
        stored = cluster.api.create(pod("probe"), dry_run=True)
        return "yunikorn.apache.org/user.info" in stored["metadata"].get("annotations", {})

    child.wait_until(lambda: '"Admitting"' in child.log() and mutated())
    cluster.plane.catch_up("ValidatingWebhookConfiguration")


def start_webhook(cluster, kubeconfig=None):
    """Namespace `default` must be processed, as it is unless the settings say otherwise."""
    webhook = Webhook(cluster, kubeconfig)
    webhook.wait_ready()
    return webhook
