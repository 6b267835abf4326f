"""What every layer needs and none owns: errors, progress, compilation, safe output."""
