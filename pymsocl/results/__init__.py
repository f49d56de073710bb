"""What the public functions return, and the measurements and pictures made from it."""
