"""From format 2 to format 3."""

from cpe.studies.storage.migrations.format_3.tables import migrate

__all__ = ["migrate"]
