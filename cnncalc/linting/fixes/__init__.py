"""The fix for a fault, checked by a bounded number of rebuilds."""
