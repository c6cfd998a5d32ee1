"""What the terminal shows. Start at `messages`."""
