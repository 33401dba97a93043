"""Other tools' model formats, in and out: one subpackage each."""
