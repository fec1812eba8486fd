"""What can be learnt of a model by running it: its work, its times and where it diverges."""
