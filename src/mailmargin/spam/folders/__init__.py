"""What a folder is for, and what a message's place, move or flag says about it. These modules import no model."""
