"""A simulated study, made from the ICBM152 template and the Desikan-Killiany atlas."""
