"""Tables about any kernel and its launches. Nothing here knows of attention."""
