"""What holds of a program whatever its inputs' shapes. Each is worked out once."""
