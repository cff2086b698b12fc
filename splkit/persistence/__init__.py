"""Model files: versioned, checked on loading, and with no pickle in them.

Each fitted part declares what it stores: see ``splkit._estimator.stored``. A file that a release
wrote must open in every later one, so a change to a declaration needs a migration.
"""

from splkit.persistence.files import load, save

__all__ = ["load", "save"]
