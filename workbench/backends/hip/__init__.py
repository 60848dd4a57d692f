"""AMD GPUs, through hip-python."""
