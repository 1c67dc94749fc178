"""`python -m dmon_kit.data.corpora` describes again each published corpus that is on this machine."""

from dmon_kit.data.corpora.description import Description, store
from dmon_kit.data.corpora.loading import assemble, available
from dmon_kit.data.corpora.locating import locate
from dmon_kit.data.corpora.published import PARSERS, PROTOCOLS

if __name__ == "__main__":
    for name, protocols in PROTOCOLS.items():
        for protocol, parts in protocols.items():
            if not available(name, protocol):
                print(f"{name} ({protocol}): not in DMON_DATA or the cache; left as it is")
                continue
            files = [file for part in parts for file in locate(part)[1]]
            description = Description.of(assemble(name, PARSERS[name](files, protocol), protocol))
            store(description, protocol)
            print(f"{name} ({protocol}): {description.fingerprint}")
