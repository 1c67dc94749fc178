"""XML in, for the formats that use it."""

import io
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from dmon_kit.common.errors import InputError
from dmon_kit.data.formats import limits
from dmon_kit.data.formats.source import File


def parse(file: File) -> Element:
    """Parse XML, refusing entities and runaway nesting."""
    depth = 0
    events = ElementTree.iterparse(io.StringIO(file.text().lstrip()), ("start", "end"))
    try:
        for event, _ in events:
            depth += 1 if event == "start" else -1
            if depth > limits.NESTING:
                raise InputError(f"is over the limit of {limits.NESTING} nested elements. Export it again.")
    except DefusedXmlException:
        raise InputError("declares an entity, which the kit does not expand. Write its text out.") from None
    except ParseError as error:
        raise InputError(f"is not valid XML ({error}). Correct it there.") from None
    return events.root
