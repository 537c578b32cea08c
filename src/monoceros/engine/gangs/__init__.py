"""Gangs: placed whole or not at all, with placeholders for members that do not exist yet."""
