"""How published models spell a decoder."""
