"""Each stage beside its peers, in one run. Answers are compared before times are shown."""
