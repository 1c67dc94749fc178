"""Finding the links between units: DMON, its encoders, and the systems it is compared with."""
