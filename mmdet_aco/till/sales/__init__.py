"""Learning from what a barcode till says was sold."""
