"""What results share: they print as tables, show in a notebook and become data. Start at `display`."""
