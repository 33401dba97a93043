"""One layer with no file, and the settings that give it a wanted size."""
