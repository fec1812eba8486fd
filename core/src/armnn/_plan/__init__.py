"""What happens once for a plan: a network is traced, simplified, placed and laid out."""
