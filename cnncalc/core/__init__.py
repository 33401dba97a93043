"""The basic types, formulas and limits. Nothing here knows what a layer is."""
