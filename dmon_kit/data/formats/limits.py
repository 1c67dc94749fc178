"""How much the kit reads: far above real use, and low enough to refuse a runaway file quickly."""

FILE_BYTES = 256 * 2**20
UNPACKED_BYTES = 2**30  # of one zip, with the zips inside it
ZIP_DEPTH = 3
FOLDER_DEPTH = 32
NESTING = 200  # of XML elements; the JSON parser has the same limit
CHARACTERS = 5_000_000  # in one document
UNITS = 5_000  # in one document; a model scores every pair of them
