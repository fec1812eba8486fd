"""Networks as data files of core operators, which need no model reader."""
