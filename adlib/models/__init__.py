"""Networks, their training, and the models of volumetric features."""
