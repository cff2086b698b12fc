"""Model files: versioned, checked on loading, and with no pickle in them.

``docs/model-files.md`` specifies the format. A file that a release wrote must open in every later
one, so a field's name and meaning never change, whatever becomes of the attribute behind it.
"""

from splkit.persistence.files import load, save

__all__ = ["load", "save"]
