"""What earlier releases wrote, and how it is read today."""
