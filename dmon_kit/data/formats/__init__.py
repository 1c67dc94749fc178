"""Files to documents and back. Each format has its module; docs/formats.md describes them."""

from dmon_kit.data.formats.inspection import Inspection, inspect
from dmon_kit.data.formats.reading import iter_documents, read
from dmon_kit.data.formats.report import FormatWarning

__all__ = ["FormatWarning", "Inspection", "inspect", "iter_documents", "read"]
