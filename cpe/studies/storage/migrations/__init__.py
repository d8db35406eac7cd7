"""Bringing a file of an earlier format to the newest, one version at a time."""

from cpe.studies.storage.migrations.versions import FORMAT, migrate

__all__ = ["FORMAT", "migrate"]
