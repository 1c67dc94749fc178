"""`python -m dmon_kit.corpora` describes again each published corpus that is on this machine."""

from dmon_kit.corpora.description import Description, store
from dmon_kit.corpora.loading import assemble
from dmon_kit.corpora.locating import locate
from dmon_kit.corpora.published import PUBLISHED

if __name__ == "__main__":
    for name, source in PUBLISHED.items():
        path, files, _ = locate(name)
        if path is None:
            print(f"{name}: not in DMON_DATA or the cache; left as it is")
            continue
        for protocol in source.protocols:
            description = Description.of(assemble(name, source.parse(files, protocol), protocol))
            store(description, protocol)
            print(f"{name} ({protocol}): {description.fingerprint}")
