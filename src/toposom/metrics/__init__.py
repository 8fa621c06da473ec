"""Pure functions on responses and coordinates. An undefined value is NaN."""
