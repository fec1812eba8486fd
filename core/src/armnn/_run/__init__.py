"""What happens in each run: inputs are checked, a plan is chosen, and its functions are called."""
