"""What a fitted model rests on. Start at `importance`."""
