"""From catalogue photos to training scenes: cut-out, pose pruning, composition and rendering."""
