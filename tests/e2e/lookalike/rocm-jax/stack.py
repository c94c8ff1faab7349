"""What jaxstack replaces."""
