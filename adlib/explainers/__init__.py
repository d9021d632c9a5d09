"""Maps of what a network's decision depends on."""
