"""From a raw T1 scan to an aligned brain and its regions. Needs the `prepare` extra."""
