"""Many runs from one command: which are missing, how they are launched, and their table."""
