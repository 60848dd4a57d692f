"""The places where a code object can run, behind one narrow interface."""
