"""What every layer may use: errors, files, text and displays."""
