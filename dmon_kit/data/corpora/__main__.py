"""`python -m dmon_kit.data.corpora` describes again each published corpus that is on this machine."""

import json
from dataclasses import asdict

from dmon_kit.common.files import write_text
from dmon_kit.data.corpora import description
from dmon_kit.data.corpora.loading import assemble, available
from dmon_kit.data.corpora.locating import locate
from dmon_kit.data.corpora.published import PARSERS, PROTOCOLS

if __name__ == "__main__":
    stored = json.loads(description.KNOWN.read_bytes())
    for name, protocols in PROTOCOLS.items():
        for protocol in [one for one in protocols if available(name, one)]:
            files = [file for part in protocols[protocol] for file in locate(part)[1]]
            corpus = assemble(name, PARSERS[name](files, protocol), protocol)
            stored[f"{name}/{protocol}"] = asdict(description.Description.of(corpus))
            print(f"{name} ({protocol}): {corpus.fingerprint}")
    lines = (f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in stored.items())
    write_text(description.KNOWN, "{\n" + ",\n".join(lines) + "\n}\n")
