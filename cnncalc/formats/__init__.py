"""Every way of writing a network down, in and out: one subpackage each."""
