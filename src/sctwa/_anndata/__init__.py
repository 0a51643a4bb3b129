"""Reading from and writing to AnnData and MuData."""
