"""`queues.yaml` and settings: parse, validate, compile."""

from monoceros.config.configmaps import CONFIGS_MAP, DEFAULTS_MAP
from monoceros.config.files import LoadedFile, load_file
from monoceros.config.problems import ConfigError, Problem
from monoceros.config.queues import Loaded, load_queues
from monoceros.config.settings import Settings, parse_settings, read_settings

__all__ = [
    "CONFIGS_MAP",
    "DEFAULTS_MAP",
    "ConfigError",
    "Loaded",
    "LoadedFile",
    "Problem",
    "Settings",
    "load_file",
    "load_queues",
    "parse_settings",
    "read_settings",
]
