"""How fp8 P gets from the lanes of QK's result to those of PV's operand, and at what cost."""
