"""The Morse graph of the field that is fitted to cells."""
