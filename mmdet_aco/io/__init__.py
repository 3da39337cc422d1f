"""Photos, annotations, price lists and model folders, each read in one place."""
