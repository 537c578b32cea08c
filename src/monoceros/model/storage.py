"""Volumes and devices: the objects that confine a pod, and the writes that precede its bind."""

from typing import TypeAlias

from monoceros.model.value import Tagged


class VolumeClaim(Tagged, frozen=True, gc=False):
    namespace: str
    name: str


class ProvisionVolume(Tagged, frozen=True, gc=False):
    claim: str


StorageObject: TypeAlias = VolumeClaim
Preparation: TypeAlias = ProvisionVolume
