"""What happens ahead of time: plans for every size that may come, handed to a compiler."""
